package bridge

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// progressPeriod is well inside the timeouts that clients reset on progress.
const progressPeriod = time.Second

// reportProgress tells a client that gave a token how many seconds its call has
// run; a program's total is not known. Nothing is sent once stop has returned.
func reportProgress(ctx context.Context, peer *mcp.ServerSession, token any) (stop func()) {
	switch token.(type) {
	case string, float64:
	default:
		return func() {}
	}
	var (
		mu      sync.Mutex
		timer   *time.Timer
		stopped bool
		elapsed time.Duration
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(progressPeriod, func() {
		mu.Lock()
		defer mu.Unlock()
		if stopped || ctx.Err() != nil {
			return
		}
		elapsed += progressPeriod
		report := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: elapsed.Seconds(), Message: fmt.Sprintf("running for %v", elapsed)}
		if peer.NotifyProgress(ctx, report) == nil {
			timer.Reset(progressPeriod)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}
