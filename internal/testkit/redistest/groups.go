package redistest

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edge/edge/internal/testkit/loopback"
)

// Group is servers that make one store.
type Group struct {
	URL     string
	Servers []*Server

	bus string // the first server's port for the others of a Cluster
}

// Cluster starts three masters that share the slots. It takes about two seconds.
func Cluster(t testing.TB) Group {
	t.Helper()
	const masters, slots = 3, 16384
	var g Group

	for i := range masters {
		bus := loopback.ReservePort(t)
		s := Start(t, "cluster-enabled yes", "cluster-port "+bus, "repl-diskless-sync-delay 0")
		s.Command("cluster", "set-config-epoch", strconv.Itoa(i+1))
		s.Command("cluster", "addslotsrange", strconv.Itoa(i*slots/masters), strconv.Itoa((i+1)*slots/masters-1))
		g.Servers = append(g.Servers, s)
		if i == 0 {
			g.URL = s.URL() + "?"
			g.bus = bus
			continue
		}
		s.Command("cluster", "meet", "127.0.0.1", g.Servers[0].Port, g.bus)
		g.URL += "&addr=" + s.Address
	}
	for _, s := range g.Servers {
		Eventually(t, "the cluster is whole", func() bool {
			return strings.Contains(s.Command("cluster", "info"), "cluster_state:ok")
		})
	}
	return g
}

// Sentinel starts a master, its replica and a Sentinel, in that order. Kill the master for a failover.
func Sentinel(t testing.TB) Group {
	t.Helper()
	master := Start(t, "repl-diskless-sync-delay 0")
	replica := ReplicaOf(t, master)
	sentinel := start(t, []string{"--sentinel"}, []string{
		"sentinel monitor shop 127.0.0.1 " + master.Port + " 1",
		"sentinel down-after-milliseconds shop 500",
		"sentinel failover-timeout shop 2000",
	})
	Eventually(t, "the Sentinel knows the replica", func() bool {
		return strings.Contains(sentinel.Command("sentinel", "replicas", "shop"), "master-link-status\nok")
	})
	return Group{URL: sentinel.URL() + "?master_set=shop", Servers: []*Server{master, replica, sentinel}}
}

// ReplicaOf starts a server that follows a master.
func ReplicaOf(t testing.TB, master *Server) *Server {
	t.Helper()
	replica := Start(t, "replicaof 127.0.0.1 "+master.Port)
	awaitReplica(t, master, replica)
	return replica
}

// AddReplica gives a Cluster a replica of the master that has a key.
func (g Group) AddReplica(t testing.TB, key string) *Server {
	t.Helper()
	replica := Start(t, "cluster-enabled yes", "cluster-port "+loopback.ReservePort(t))
	replica.Command("cluster", "meet", "127.0.0.1", g.Servers[0].Port, g.bus)
	at := slices.IndexFunc(g.Servers, func(s *Server) bool {
		return !strings.Contains(s.Command("exists", key), "MOVED")
	})
	master := g.Servers[at]
	Eventually(t, "the replica knows its master", func() bool {
		return replica.Command("cluster", "replicate", master.Command("cluster", "myid")) == "OK"
	})
	awaitReplica(t, master, replica)
	for _, s := range g.Servers {
		Eventually(t, "all know the replica", func() bool {
			return strings.Contains(s.Command("cluster", "nodes"), "slave")
		})
	}
	return replica
}

func awaitReplica(t testing.TB, master, replica *Server) {
	t.Helper()
	Eventually(t, "the replica follows", func() bool {
		return strings.Contains(replica.Command("info", "replication"), "master_link_status:up") &&
			strings.Contains(master.Command("info", "replication"), "port="+replica.Port+",state=online")
	})
}
