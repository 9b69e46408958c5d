package upstream

import (
	"net/http"
	"sync"

	"github.com/edge/edge/plugin"
)

const (
	// maxSteeredTries bounds a steerer that asks for another try each time.
	maxSteeredTries = 100
	maxSteeredPeers = 4096
)

// Steerer has its say before each try, ahead of the balancer. An outcome other than Next ends the call.
type Steerer func(plugin.Request, *Steering) plugin.Outcome

// Steering is what a steerer knows of a call, and what it decides.
type Steering struct {
	// Last is the try before; nil at the first.
	Last *Try
	// Policy is the call's own copy, whose timeouts may be changed.
	Policy Policy
	// Network and Address are where to go. Without them, the balancer picks.
	Network, Address string

	call          *Request
	made, allowed int // of tries
	more          int
}

// AllowMore adds tries, and reports false if proxy_next_upstream_tries leaves room for fewer.
func (s *Steering) AllowMore(tries int) bool {
	if s.more = tries; s.Policy.MaxTries > 0 {
		s.more = min(tries, s.Policy.MaxTries-s.allowed)
	}
	return s.more == tries
}

// Rebuild has the call's head made again from r, and reports whether that was possible.
func (s *Steering) Rebuild(r plugin.Request) bool {
	if s.call.Rebuild == nil {
		return false
	}
	head := s.call.Rebuild(r)
	if head != nil {
		s.call.Head = head
	}
	return head != nil
}

// steered is a group's steerer, and the servers that it has named. Connections are pooled by server.
type steered struct {
	steerer Steerer
	mu      sync.Mutex
	peers   map[string]*peer
}

// Steer puts a steerer ahead of the group's balancer.
func (g *Group) Steer(steerer Steerer) {
	g.steered = &steered{steerer: steerer, peers: map[string]*peer{}}
}

// steer returns the server for the next try, if the steerer names one.
func (c *Call) steer() (*peer, plugin.Outcome) {
	g, s := c.group, &c.steering
	if len(c.tried) == 0 {
		g.mu.Lock()
		*s = Steering{Policy: *c.Policy, call: &c.Request, allowed: len(g.primary) + len(g.backups)}
		g.mu.Unlock()
		c.Policy = &s.Policy
	} else {
		s.Last = &c.Tries[len(c.Tries)-2]
	}
	s.Address, s.more = "", 0
	r, ok := c.Caller.(plugin.Request)
	if !ok {
		c.Caller.Logf(plugin.Error, "upstream %q can be called only for a request", g.Name)
		return nil, plugin.Status(http.StatusInternalServerError)
	}
	o := plugin.Status(http.StatusInternalServerError)
	if steer := func(r plugin.Request) { o = g.steered.steerer(r, s) }; c.Borrow != nil {
		c.Borrow(steer)
	} else {
		steer(r)
	}
	if s.made, s.allowed = s.made+1, min(s.allowed+s.more, maxSteeredTries); !o.IsNext() || s.Address == "" {
		return nil, o
	}
	p := g.steered.peer(s.Network, s.Address)
	c.tried = append(c.tried, p)
	g.mu.Lock()
	defer g.mu.Unlock()
	p.calls++
	return p, o
}

func (s *steered) peer(network, address string) *peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.peers[address]
	if p == nil {
		if len(s.peers) == maxSteeredPeers {
			clear(s.peers)
		}
		p = &peer{Server: Server{Name: address, Network: network, Address: address, Weight: 1}}
		s.peers[address] = p
	}
	return p
}
