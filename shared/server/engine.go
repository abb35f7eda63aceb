package server

import (
	"context"

	"github.com/liop/liop/shared/internal/quickjs"
)

// CheckEngine returns nil if the JavaScript engine is on this host, and otherwise
// an error that says how to get it. It fetches nothing.
func CheckEngine() error { return quickjs.Check() }

// FetchEngine puts the JavaScript engine in the user's cache, with npm if it is
// nowhere on this host. It returns the file's path, which suits LIOP_ENGINE_WASM.
func FetchEngine(ctx context.Context) (path string, err error) { return quickjs.Cache(ctx) }
