package env

import (
	"io"
	"log/slog"
	"math"
	"strings"
)

// Silent is the level at which nothing is logged.
const Silent = slog.Level(math.MaxInt32)

// LogLevel reads LIOP_LOG_LEVEL, which is info by default. It also checks
// LIOP_LOG_FORMAT, for [NewLogger].
func (r *Reader) LogLevel() slog.Level {
	r.logsJSON()
	levels := map[string]slog.Level{
		"silent": Silent, "error": slog.LevelError, "warn": slog.LevelWarn, "info": slog.LevelInfo, "debug": slog.LevelDebug,
	}
	return read(r, "LIOP_LOG_LEVEL", slog.LevelInfo, "silent, error, warn, info or debug", func(text string) (slog.Level, bool) {
		level, ok := levels[strings.ToLower(text)]
		return level, ok
	})
}

func (r *Reader) logsJSON() bool {
	return read(r, "LIOP_LOG_FORMAT", false, "text or json", func(text string) (bool, bool) {
		isJSON := strings.EqualFold(text, "json")
		return isJSON, isJSON || strings.EqualFold(text, "text")
	})
}

// NewLogger logs to w as text, or as JSON if LIOP_LOG_FORMAT says so. Both escape control characters.
func NewLogger(w io.Writer, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if new(Reader).logsJSON() {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
