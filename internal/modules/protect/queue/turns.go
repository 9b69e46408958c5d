package queue

import (
	"context"
	"sync"
)

// turns lets one request of an identity go on at a time. Otherwise the second click of two could find the last unit
// taken by the first, before the store knows of that.
type turns struct {
	mu    sync.Mutex
	ended map[string]chan struct{} // one for each request that has its turn
}

// take returns what ends the turn, or nil if another request kept it until wait's context ended.
func (t *turns) take(identity []byte, wait func() context.Context) (end func()) {
	key := string(identity)
	for {
		ended, free := t.try(key)
		if free {
			return func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.ended, key)
				close(ended)
			}
		}
		select {
		case <-ended:
		case <-wait().Done():
			return nil
		}
	}
}

func (t *turns) try(key string) (ended chan struct{}, free bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended[key] != nil {
		return t.ended[key], false
	}
	t.ended[key] = make(chan struct{})
	return t.ended[key], true
}
