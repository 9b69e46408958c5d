package queue

import "sync"

// ticketSet is tickets that goroutines claim.
type ticketSet struct {
	mu      sync.Mutex
	members map[Ticket]struct{}
}

// add reports false if t is a member already.
func (s *ticketSet) add(t Ticket) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.members == nil {
		s.members = map[Ticket]struct{}{}
	}
	_, present := s.members[t]
	s.members[t] = struct{}{}
	return !present
}

func (s *ticketSet) remove(t Ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, t)
}
