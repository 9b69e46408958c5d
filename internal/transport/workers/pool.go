// Package workers runs jobs in turn on few goroutines, and yet lets each job block.
//
// While no job waits, one [Worker] of a [Pool] does them all, on a stack and buffers that stay in the processor's
// cache. When one does wait, its worker waits with it, and another takes the queue.
package workers

import (
	"sync"

	"github.com/edge/edge/internal/base/list"
)

// MaxIdle is the most workers that a pool keeps without a job.
const MaxIdle = 512

// Pool is a queue of jobs, and the workers that do them. A job holds its own link, so it is queued once at most.
type Pool[J any] struct {
	run func(*Worker[J])

	mu      sync.Mutex
	queue   list.List[J]
	idle    []*Worker[J] // the most recently used last
	waking  bool         // a worker has been woken, and has not reached Take yet
	stopped bool
}

// Worker is one goroutine of a pool.
type Worker[J any] struct {
	pool   *Pool[J]
	wake   chan struct{}
	waking bool
}

// NewPool returns a pool that starts run on a new goroutine whenever it needs another worker.
// run calls [Worker.Take] until that returns nil. It may end sooner, once it has taken a job.
func NewPool[J any](run func(*Worker[J])) *Pool[J] { return &Pool[J]{run: run} }

// Submit queues job, which holds link. It does not block.
func (p *Pool[J]) Submit(link *list.Link[J], job *J) {
	p.mu.Lock()
	p.queue.PushBack(link, job)
	p.unlockAndWake()
}

// unlockAndWake keeps exactly one more worker runnable while the queue is not empty. That worker runs when a core is
// free, or when the one ahead of it blocks. So a job that waits holds up no other, and while none waits, few run.
func (p *Pool[J]) unlockAndWake() {
	if p.waking || p.queue.Len() == 0 {
		p.mu.Unlock()
		return
	}
	p.waking = true
	last := len(p.idle) - 1
	if last < 0 {
		p.mu.Unlock()
		go p.run(&Worker[J]{pool: p, wake: make(chan struct{}, 1), waking: true})
		return
	}
	w := p.idle[last]
	p.idle = p.idle[:last]
	p.mu.Unlock()
	w.wake <- struct{}{} // this may wake a thread, which takes too long for the lock
}

// Take waits for a job; nil means that the worker should end.
func (w *Worker[J]) Take() *J {
	p := w.pool
	p.mu.Lock()
	for {
		if w.waking {
			w.waking = false
			p.waking = false
		}
		if job := p.queue.PopFront(); job != nil {
			p.unlockAndWake()
			return job
		}
		if p.stopped || len(p.idle) == MaxIdle {
			p.mu.Unlock()
			return nil
		}
		p.idle = append(p.idle, w)
		p.mu.Unlock()
		_, w.waking = <-w.wake
		p.mu.Lock()
	}
}

// Idle returns the number of workers that wait for a job.
func (p *Pool[J]) Idle() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.idle)
}

// Stop ends each worker once it has nothing to do. Jobs that come later are still done.
func (p *Pool[J]) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.idle {
		close(w.wake)
	}
	p.idle = nil
	p.stopped = true
}
