package statedb

import "context"

// Hold asks that the store stay with this process until Release, for work that will write to it
// again, such as an order that may be refunded. A binary upgrade waits a few seconds for that.
func (s *Store) Hold() { s.holds.Add(1) }

// Release ends one Hold.
func (s *Store) Release() {
	if s.holds.Add(-1) == 0 && s.HandingOver() {
		select {
		case s.released <- struct{}{}:
		default:
		}
	}
}

// HandingOver reports whether the store is being handed to another process, or has been. Background
// work asks after Hold, and starts nothing if so. It turns false again if the upgrade fails.
func (s *Store) HandingOver() bool { return s.handingOver.Load() }

// Locked reports whether the file is open, which keeps other processes out of it.
func (s *Store) Locked() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.db != nil
}

// BeforeUnlock has save called before a successor gets the store, for a table that is written only now and then.
func (s *Store) BeforeUnlock(table string, save func()) { s.lastWrites.Store(table, save) }

// Unlock closes the file for a successor, when the holds have ended or ctx has.
func (s *Store) Unlock(ctx context.Context) error {
	s.handingOver.Store(true)
	for s.holds.Load() > 0 && ctx.Err() == nil {
		select {
		case <-s.released:
		case <-ctx.Done():
		}
	}
	for _, save := range s.lastWrites.Range {
		save.(func())()
	}
	return s.Close()
}

// Relock takes the file back from a successor that has failed.
func (s *Store) Relock() error {
	err := s.Open()
	s.handingOver.Store(err != nil)
	return err
}
