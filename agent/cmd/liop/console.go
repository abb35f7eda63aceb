package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/liop/liop/shared/console"
	"github.com/liop/liop/shared/server"
)

// serveConsole serves the owner's page and /metrics until stop is called. It keeps
// to loopback because the page's secret travels over plain HTTP.
func serveConsole(address string, node *server.Server, log *slog.Logger) (stop func(), err error) {
	endpoint, err := netip.ParseAddrPort(strings.Replace(address, "localhost:", "127.0.0.1:", 1))
	if err != nil || !endpoint.Addr().IsLoopback() {
		return nil, fmt.Errorf("--console %q is not a loopback address with a port; write 127.0.0.1:13100, and reach it from elsewhere through SSH", address)
	}
	listener, err := net.Listen("tcp", endpoint.String())
	if err != nil {
		return nil, fmt.Errorf("--console: %w; choose another port, or 0 for any free one", err)
	}
	handler, link := console.Owner(node, "http://"+listener.Addr().String())
	web := &http.Server{
		Handler:     handler,
		ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	go func() {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the console has stopped", "error", err)
		}
	}()
	log.Info("the console is open to whoever has this link", "link", link)
	return func() { web.Close() }, nil
}
