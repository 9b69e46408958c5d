package upstream

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func serverNamed(name string, change func(*Server)) Server {
	s := DefaultServer
	s.Name = name
	s.Address = name
	if change != nil {
		change(&s)
	}
	return s
}

// healthTest makes attempts on a group, at a time of its own and without a network.
type healthTest struct {
	*testing.T
	group *Group
	now   time.Time
}

func newHealthTest(t *testing.T, servers ...Server) *healthTest {
	g, _ := newTestGroup(t, KeepAlive{}, servers...)
	return &healthTest{T: t, group: g, now: time.Unix(1e9, 0)}
}

// want makes an attempt for each letter of servers, which names the one that must be picked, or is "-" for none.
// Those in failing fail.
func (h *healthTest) want(servers, failing string) {
	h.Helper()
	var got string
	for range servers {
		p := h.group.pick(new(Call), h.now)
		if p == nil {
			got += "-"
			continue
		}
		got += p.Name
		h.group.releasePeer(p, strings.Contains(failing, p.Name), h.now)
	}
	if got != servers {
		h.Errorf("picked %s, want %s", got, servers)
	}
}

func TestAFailingServerGetsOneCallInEachFailTimeout(t *testing.T) {
	h := newHealthTest(t,
		serverNamed("a", func(s *Server) { s.MaxFails = 2 }),
		serverNamed("b", func(s *Server) { s.Backup = true }))
	h.want("aabb", "a")
	h.now = h.now.Add(DefaultServer.FailTimeout)
	h.want("bb", "a")
	h.now = h.now.Add(1)
	h.want("abb", "a")
	h.now = h.now.Add(DefaultServer.FailTimeout + 1)
	h.want("aaaa", "")
	h.want("aab", "a") // its count has started again
}

func TestWhenFailuresDisableAServer(t *testing.T) {
	newHealthTest(t, serverNamed("a", nil), serverNamed("b", nil)).want("ab--", "ab")
	newHealthTest(t, serverNamed("a", nil)).want("aaaa", "a")
	uncounted := serverNamed("a", func(s *Server) { s.MaxFails = 0 })
	newHealthTest(t, uncounted, serverNamed("b", nil)).want("abab", "a")
}

func TestReplaceKeepsTheHealthOfServersThatStay(t *testing.T) {
	h := newHealthTest(t, serverNamed("a", nil), serverNamed("b", nil))
	h.want("abb", "a")
	h.group.Replace(serverNamed("a", nil), []string{"a"})
	h.want("bb", "")
	h.group.Replace(serverNamed("a", nil), []string{"elsewhere"})
	h.group.Replace(serverNamed("b", nil), nil)
	h.want("aa", "")
}

func TestEveryBalancerKeepsWithinTheServersBounds(t *testing.T) {
	for seed := range uint64(140) {
		random := rand.New(rand.NewPCG(seed, 3))
		var servers []Server
		for _, name := range strings.Split("abcde"[:1+random.IntN(5)], "") {
			servers = append(servers, serverNamed(name, func(s *Server) {
				s.Weight = 1 + random.IntN(3)
				s.MaxConns = random.IntN(4)
				s.Down = random.IntN(6) == 0
				s.Backup = name != "a" && random.IntN(4) == 0
			}))
		}
		balancer := Balancer{Method: Method(seed % uint64(ConsistentHash+1))}
		g := NewGroup("origin", servers, balancer, KeepAlive{}, new(manualClock), loopbackDialer{})
		held := map[string]int{}
		var peers []*peer
		available := func(s Server) bool { return !s.Down && (s.MaxConns == 0 || held[s.Name] < s.MaxConns) }
		for step := range 100 {
			if len(peers) > 0 && random.IntN(3) == 0 {
				g.releasePeer(peers[0], false, time.Now())
				held[peers[0].Name]--
				peers = peers[1:]
				continue
			}
			p := g.pick(&Call{Request: Request{Key: []byte{byte(random.IntN(256))}}}, time.Now())
			for _, s := range servers {
				if available(s) && (p == nil || p.Backup && !s.Backup) {
					t.Fatalf("seed %d, step %d: picked %v, though %s is available", seed, step, p, s.Name)
				}
			}
			if p == nil {
				continue
			}
			if !available(p.Server) {
				t.Fatalf("seed %d, step %d: picked %+v, which has %d calls", seed, step, p.Server, held[p.Name])
			}
			held[p.Name]++
			peers = append(peers, p)
		}
		if g.inflight() != len(peers) {
			t.Fatalf("seed %d: %d calls are counted, want %d", seed, g.inflight(), len(peers))
		}
	}
}
