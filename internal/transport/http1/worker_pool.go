package http1

import (
	"sync"

	"github.com/edge/edge/plugin"
)

const maxIdleWorkers = 512 // in each pool

// workerPool is a queue of ready connections, and the workers that serve it.
type workerPool struct {
	clock plugin.Clock

	mu          sync.Mutex
	first, last *Conn
	idle        []*worker // the most recently used last
	waking      bool      // a worker has been woken, and has not reached take yet
	stopped     bool
}

func (p *workerPool) submit(conn *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.first == nil {
		p.first = conn
	} else {
		p.last.next = conn
	}
	p.last = conn
	p.wake()
}

// wake keeps exactly one more worker runnable while the queue is not empty. That worker runs when a core is free, or
// when the one ahead of it blocks. So a request that waits holds up no other, and while none waits, few workers run.
func (p *workerPool) wake() {
	if p.waking || p.first == nil {
		return
	}
	p.waking = true
	if last := len(p.idle) - 1; last >= 0 {
		p.idle[last].wake <- struct{}{}
		p.idle = p.idle[:last]
	} else {
		go newWorker(p).run()
	}
}

// take waits for a ready connection; nil means that the worker should end.
func (p *workerPool) take(w *worker) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		if w.waking {
			w.waking = false
			p.waking = false
		}
		if conn := p.first; conn != nil {
			p.first = conn.next
			conn.next = nil
			p.wake()
			return conn
		}
		if p.stopped || len(p.idle) == maxIdleWorkers {
			return nil
		}
		p.idle = append(p.idle, w)
		p.mu.Unlock()
		_, w.waking = <-w.wake
		p.mu.Lock()
	}
}

func (p *workerPool) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.idle {
		close(w.wake)
	}
	p.idle = nil
	p.stopped = true
}
