package protocol

import "sync"

// Watchers implements [Service.Watch]. The zero value is ready to use.
type Watchers struct {
	callbacks sync.Map // *func() to nothing
}

// Watch adds a callback until stop is called.
func (w *Watchers) Watch(changed func()) (stop func()) {
	w.callbacks.Store(&changed, nil)
	return func() { w.callbacks.Delete(&changed) }
}

// Notify runs every callback. Hold no lock that a callback may need.
func (w *Watchers) Notify() {
	for key := range w.callbacks.Range {
		(*key.(*func()))()
	}
}
