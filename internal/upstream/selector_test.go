package upstream

import (
	"fmt"
	"testing"
)

func TestAFullSelectorForgetsOneServer(t *testing.T) {
	s := &selectorState{peers: map[string]*peer{}}
	for i := range maxSelectorPeers + 10 {
		address := fmt.Sprint("127.0.0.1:", i)
		p := s.peer("tcp", address)
		if s.peer("tcp", address) != p || len(s.peers) != min(i+1, maxSelectorPeers) {
			t.Fatalf("after %d servers, it holds %d", i+1, len(s.peers))
		}
	}
}
