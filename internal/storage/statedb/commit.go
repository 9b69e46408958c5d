package statedb

import (
	"errors"

	bolt "go.etcd.io/bbolt"
)

// maxChanges bounds what gathers while the disk is busy.
const maxChanges = 1 << 16

var errBacklog = errors.New("too many changes are waiting for the disk")

type change struct {
	table string
	apply func(Table) error
}

// Commit is a group of changes, which reach the disk together or not at all.
type Commit struct {
	changes        []change
	done           chan struct{}
	err            error
	store          *Store // nil if it failed at once
	ended, overdue bool   // under the store's lock
}

// Done is closed when the commit is durable, or has failed.
func (c *Commit) Done() <-chan struct{} { return c.done }

// Err is nil unless the commit is done, and has failed.
func (c *Commit) Err() error {
	select {
	case <-c.done:
		return c.err
	default:
		return nil
	}
}

func failed(err error) *Commit {
	c := &Commit{done: make(chan struct{}), err: err}
	close(c.done)
	return c
}

// Update has a table changed, and does not wait. Changes are applied in order,
// on another goroutine. One that finds the disk idle is committed at once, and
// all that come meanwhile share the next commit. An error fails all of that commit,
// so apply should return only those of its Table.
func (s *Store) Update(table string, apply func(Table) error) *Commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.db == nil:
		return failed(errClosed)
	case s.next == nil:
		s.next = &Commit{done: make(chan struct{}), store: s}
		s.last = s.next
	case len(s.next.changes) >= maxChanges:
		return failed(errBacklog)
	}
	s.next.changes = append(s.next.changes, change{table, apply})
	db := s.db
	if !s.committing {
		s.committing = true
		s.committer.Go(func() {
			for c := s.takeNext(); c != nil; c = s.takeNext() {
				s.end(c, db.update(c.apply))
			}
		})
	}
	return s.next
}

func (s *Store) end(c *Commit, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.err = err
	c.changes = nil
	c.ended = true
	if c.overdue {
		s.overdue.Add(-1)
	}
	close(c.done)
}

func (s *Store) takeNext() *Commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.next
	s.next = nil
	s.committing = c != nil
	return c
}

func (c *Commit) apply(tx *bolt.Tx) error {
	for _, change := range c.changes {
		records, err := tx.CreateBucketIfNotExists([]byte(change.table))
		if err != nil {
			return err
		}
		if err := change.apply(Table{records}); err != nil {
			return err
		}
	}
	return nil
}
