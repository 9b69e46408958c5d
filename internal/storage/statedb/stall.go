package statedb

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/edge/edge/internal/base/disk"
)

// commitPatience is how long anybody waits for a commit.
const commitPatience = 5 * time.Second

var (
	// ErrStalled says that a commit has been given up, and the disk has still not answered.
	ErrStalled = errors.New(fileName + " does not answer")
	// ErrInDoubt is ErrStalled for a change that is on its way to the disk.
	ErrInDoubt = fmt.Errorf("%w, and may yet take the change", ErrStalled)
)

// Stalled reports whether a commit that has been given up is still in progress.
// What View shows may then be overtaken by changes whose callers were told of a failure.
func (s *Store) Stalled() bool { return s.overdue.Load() > 0 }

// Wait returns once the commit is durable, or has failed. After [ErrInDoubt] it is still made, in its turn.
func (c *Commit) Wait() error {
	s := c.store
	if s == nil || !s.Stalled() && disk.Await(c.done, commitPatience) {
		return c.err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.ended {
		return c.err
	}
	if !c.overdue {
		c.overdue = true
		s.overdue.Add(1)
	}
	return ErrInDoubt
}

// Apply is Update and Wait, for a change that shares variables with its caller: apply never runs after Apply has
// returned. So [ErrStalled], unless it is [ErrInDoubt] too, means that the change will not be made.
func (s *Store) Apply(table string, apply func(Table) error) error {
	if s.Stalled() {
		return ErrStalled
	}
	var mu sync.Mutex
	var begun, withdrawn bool
	err := s.Update(table, func(t Table) error {
		mu.Lock()
		defer mu.Unlock()
		if withdrawn {
			return nil
		}
		begun = true
		return apply(t)
	}).Wait()
	mu.Lock()
	defer mu.Unlock()
	withdrawn = true
	if errors.Is(err, ErrStalled) && !begun {
		return ErrStalled
	}
	return err
}
