package env

import (
	"io"
	"log/slog"
	"math"
	"strings"
)

// Silent is the level at which nothing is logged.
const Silent = slog.Level(math.MaxInt32)

// LogLevel reads LIOP_LOG_LEVEL, which is info by default.
func (r *Reader) LogLevel() slog.Level {
	levels := map[string]slog.Level{
		"silent": Silent, "error": slog.LevelError, "warn": slog.LevelWarn, "info": slog.LevelInfo, "debug": slog.LevelDebug,
	}
	return read(r, "LIOP_LOG_LEVEL", slog.LevelInfo, "silent, error, warn, info or debug", func(text string) (slog.Level, bool) {
		level, ok := levels[strings.ToLower(text)]
		return level, ok
	})
}

// NewLogger logs to w as text, which quotes any value that holds a control character.
func NewLogger(w io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
}
