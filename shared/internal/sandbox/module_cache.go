package sandbox

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/tetratelabs/wazero"
)

// keptModules is small because a compiled Go module takes tens of MB.
const keptModules = 2

type compiledModule struct {
	hash    [sha256.Size]byte
	runtime wazero.Runtime
	module  wazero.CompiledModule
}

// A moduleCache lends each compiled module to one call at a time.
type moduleCache struct {
	mu     sync.Mutex
	idle   []*compiledModule // oldest first
	closed bool
}

func (c *moduleCache) acquire(ctx context.Context, wasm []byte, limits Limits) (*compiledModule, error) {
	hash := sha256.Sum256(wasm)
	c.mu.Lock()
	if i := slices.IndexFunc(c.idle, func(m *compiledModule) bool { return m.hash == hash }); i >= 0 {
		defer c.mu.Unlock()
		found := c.idle[i]
		c.idle = slices.Delete(c.idle, i, i+1)
		return found, nil
	}
	c.mu.Unlock()
	compiled, err := compileModule(ctx, wasm, limits)
	if err != nil {
		return nil, err
	}
	compiled.hash = hash
	return compiled, nil
}

func (c *moduleCache) release(m *compiledModule) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, m)
	c.trim()
}

func (c *moduleCache) trim() {
	for len(c.idle) > keptModules || c.closed && len(c.idle) > 0 {
		c.idle[0].runtime.Close(context.Background())
		c.idle = slices.Delete(c.idle, 0, 1)
	}
}

// Close frees the modules that the pool has compiled.
func (p *Pool) Close() {
	p.modules.mu.Lock()
	defer p.modules.mu.Unlock()
	p.modules.closed = true
	p.modules.trim()
}
