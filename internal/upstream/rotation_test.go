package upstream

import (
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/transport/sockets"
)

var rotationEpoch = time.Unix(1e9, 0)

// busyGroup has had enough calls for a rotation.
func busyGroup(balancer Balancer, servers ...Server) *Group {
	g := NewGroup("origin", servers, balancer, KeepAlive{}, new(manualClock), loopbackDialer{})
	countPicks(g, 0, busyPicks, rotationEpoch)
	return g
}

func countPicks(g *Group, shard, picks int, now time.Time) map[string]int {
	counts := map[string]int{}
	for range picks {
		p := g.pick(&Call{Request: Request{Shard: shard}}, now)
		counts[p.Name]++
		g.releasePeer(p, false, now)
	}
	return counts
}

func TestABusyGroupKeepsItsWeightsWithoutItsLock(t *testing.T) {
	g := busyGroup(Balancer{}, serverNamed("a", func(s *Server) { s.Weight = 3 }), serverNamed("b", nil),
		serverNamed("down", func(s *Server) { s.Down = true }), serverNamed("backup", func(s *Server) { s.Backup = true }))
	g.mu.Lock()
	var shards sync.WaitGroup
	for shard := range sockets.Shards() {
		shards.Go(func() {
			if got := countPicks(g, shard, 400, rotationEpoch); got["a"] != 300 || got["b"] != 100 {
				t.Errorf("shard %d picked %v", shard, got)
			}
		})
	}
	shards.Wait()
	g.mu.Unlock()
	held := g.pick(new(Call), rotationEpoch)
	if got := g.inflight(); got != 1 {
		t.Errorf("%d calls are counted, want 1", got)
	}
	g.releasePeer(held, true, rotationEpoch)
	if got := g.inflight(); got != 0 {
		t.Errorf("%d calls are counted, want none", got)
	}
}

func TestABusyGroupAvoidsAServerFromItsFirstFailure(t *testing.T) {
	g := busyGroup(Balancer{}, serverNamed("a", nil), serverNamed("b", nil))
	failed := g.pick(new(Call), rotationEpoch)
	g.releasePeer(failed, true, rotationEpoch)
	if got := countPicks(g, 0, 3*busyPicks, rotationEpoch); got[failed.Name] > 0 {
		t.Errorf("%s has failed, and it picked %v", failed.Name, got)
	}
}

func TestABusyGroupDropsAServerThatIsReplaced(t *testing.T) {
	model := serverNamed("a", nil)
	g := busyGroup(Balancer{}, model)
	g.Replace(model, []string{"10.0.0.9:80"})
	if p := g.pick(new(Call), rotationEpoch); p.Address != "10.0.0.9:80" {
		t.Errorf("it picked %s", p.Address)
	}
}

func TestABusyGroupStillCountsWhereTheChoiceNeedsIt(t *testing.T) {
	for name, g := range map[string]*Group{
		"least_conn": busyGroup(Balancer{Method: LeastConn}, serverNamed("a", nil), serverNamed("b", nil)),
		"max_conns":  busyGroup(Balancer{}, serverNamed("a", func(s *Server) { s.MaxConns = 1 }), serverNamed("b", nil)),
	} {
		held := g.pick(new(Call), rotationEpoch)
		for held.Name != "a" {
			g.releasePeer(held, false, rotationEpoch)
			held = g.pick(new(Call), rotationEpoch)
		}
		if got := countPicks(g, 0, 10, rotationEpoch); got["a"] > 0 {
			t.Errorf("%s: a is busy, and it picked %v", name, got)
		}
	}
}

func TestShardsStartFarApartInALongRotation(t *testing.T) {
	const share = 8
	var servers []Server
	for i := range share * sockets.Shards() {
		servers = append(servers, serverNamed(fmt.Sprint(i), nil))
	}
	g := busyGroup(Balancer{}, servers...)
	picked := map[string]int{}
	for shard := range sockets.Shards() {
		maps.Copy(picked, countPicks(g, shard, share, rotationEpoch))
	}
	if len(picked) != len(servers) {
		t.Errorf("as many calls as servers went to %d of %d", len(picked), len(servers))
	}
}

func TestABusyGroupDropsAServerThatIsSetDown(t *testing.T) {
	g := busyGroup(Balancer{}, serverNamed("a", nil), serverNamed("b", nil))
	g.SetDown(false, 0, true)
	if got := countPicks(g, 0, 3*busyPicks, rotationEpoch); got["a"] > 0 {
		t.Errorf("a is down, and it picked %v", got)
	}
	g.SetDown(false, 0, false)
	if got := countPicks(g, 0, 10, rotationEpoch); got["a"] == 0 {
		t.Errorf("a is up again, and it picked %v", got)
	}
}

func TestServersAreSetDownAndUpDuringCalls(t *testing.T) {
	g := busyGroup(Balancer{}, serverNamed("a", nil), serverNamed("b", nil))
	var shards sync.WaitGroup
	for shard := range sockets.Shards() {
		shards.Go(func() { countPicks(g, shard, 3*busyPicks, rotationEpoch) })
	}
	for i := range 5 {
		g.SetDown(false, 0, i%2 == 0)
		countPicks(g, 0, busyPicks, rotationEpoch)
	}
	shards.Wait()
	if a := g.Peers(false)[0]; !a.IsDown || g.inflight() != 0 {
		t.Errorf("a is %+v, and %d calls are counted", a, g.inflight())
	}
}
