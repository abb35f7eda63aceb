package main

import (
	"context"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/liop/liop/shared/server"
)

// A file is polled by its path, which also sees a rename, a moved link and a network folder.
const (
	pollEvery = 250 * time.Millisecond
	// settleTime is how long a file must stay as it is to count as written.
	settleTime = time.Second
)

// A stamp tells one version of a file from the next. That of a missing file is zero.
type stamp struct{ info os.FileInfo }

func stampOf(path string) stamp {
	info, _ := os.Stat(path) // the load says what is wrong
	return stamp{info}
}

func (s stamp) same(other stamp) bool {
	a, b := s.info, other.info
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

// watchFile calls changed once for each version after known that settles, until ctx ends.
func watchFile(ctx context.Context, path string, known stamp, changed func(stamp)) {
	last, since := known, time.Now()
	for ticks := time.Tick(pollEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if now := stampOf(path); !now.same(last) {
			last, since = now, time.Now()
		} else if !now.same(known) && time.Since(since) >= settleTime {
			known = now
			changed(now)
		}
	}
}

// reload gives dataset the rows of one version of its file, or leaves it as it is.
func (s tableSpec) reload(ctx context.Context, dataset *server.Dataset, version stamp, log *slog.Logger) {
	defer debug.FreeOSMemory()
	rows, err := s.readFile(ctx, log)
	if !stampOf(s.source.text).same(version) {
		return // what was read may mix two versions, and the next is on its way
	}
	if err == nil {
		err = dataset.Replace(ctx, rows)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		log.Error("the changed file cannot be served, so its last good version still is; mend it and save it again",
			"table", s.name, "error", s.source.hidden(err))
	default:
		log.Info("reloaded", "table", s.name, "rows", rows.Len())
	}
}
