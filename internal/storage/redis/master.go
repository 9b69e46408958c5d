package redis

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/plugin"
)

const (
	// maxLag is the seconds of silence after which a replica is no longer waited for. It reports once a second.
	maxLag = 2
	// failoverTime is how long a master is shunned once its replica has been promoted. Sentinels name the new master
	// well within it, so after that the replica was only detached.
	failoverTime = 10 * time.Second
	askTimeout   = 400 * time.Millisecond
)

var errSuperseded = errors.New("a replica has been promoted in place of the master")

// infoScript is INFO for the server that has a key.
var infoScript = rueidis.NewLuaScript(`return redis.call("INFO", "replication")`)

// server is what one server says of its replication.
type server struct {
	isMaster     bool
	id, formerID string   // of its history; a promoted replica's former one is its old master's
	replicas     []string // the addresses of those that are keeping up
}

func parseServer(info string) *server {
	s := new(server)
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		switch {
		case name == "role":
			s.isMaster = value == "master"
		case name == "master_replid":
			s.id = value
		case name == "master_replid2":
			s.formerID = value
		case strings.HasPrefix(name, "slave"):
			replica := map[string]string{}
			for field := range strings.SplitSeq(value, ",") {
				key, text, _ := strings.Cut(field, "=")
				replica[key] = text
			}
			lag, _ := strconv.Atoi(replica["lag"])
			if replica["state"] == "online" && lag <= maxLag {
				s.replicas = append(s.replicas, net.JoinHostPort(replica["ip"], replica["port"]))
			}
		}
	}
	return s
}

// masterOf describes the server that has a key. One that may not say has no replicas to wait for.
func (c *conn) masterOf(ctx context.Context, client rueidis.Client, key string) (*server, error) {
	info, err := infoScript.Exec(ctx, client, []string{key}, nil).ToString()
	return parseServer(info), c.unlessForbidden(err)
}

// unlessForbidden logs and drops the error of a command that an ACL or a proxy does not allow.
func (c *conn) unlessForbidden(err error) error {
	answer, answered := errors.AsType[*rueidis.RedisError](err)
	if !answered || !slices.ContainsFunc([]string{"noperm", "can't run", "no permissions", "unknown"},
		func(word string) bool { return strings.Contains(strings.ToLower(answer.Error()), word) }) {
		return err
	}
	c.forbiddenLog.Do(func() {
		current := c.owner.Load()
		current.Logf(plugin.Warn, "store %q must allow INFO and WAIT, or a failover can lose orders and sales: %v",
			current.Name, err)
	})
	return nil
}

// watchMaster notes who the master's replicas are, and fails if one of them has taken its place. In a planned
// failover by Sentinels, the old master goes on taking writes for seconds, and they are all lost.
// A Cluster's master stops by itself.
func (c *conn) watchMaster(ctx context.Context, client rueidis.Client) error {
	if client.Mode() == rueidis.ClientModeCluster {
		return nil
	}
	present, err := c.masterOf(ctx, client, c.probeKey(0))
	if err != nil {
		return err
	}
	known := c.master.Load()
	if known != nil && known.id == present.id && c.anyPromoted(known, present.replicas) {
		if c.supersededAt.IsZero() {
			c.supersededAt = c.clock.Now()
		}
		if c.clock.Now().Sub(c.supersededAt) < failoverTime {
			return errSuperseded
		}
	}
	c.supersededAt = time.Time{}
	c.master.Store(present)
	return nil
}

// anyPromoted asks a master's replicas, but for those that still follow it, whether they have become masters.
func (c *conn) anyPromoted(master *server, following []string) bool {
	promoted := make(chan bool, len(master.replicas))
	for _, address := range master.replicas {
		go func() {
			promoted <- !slices.Contains(following, address) && c.ask(address).succeeds(master)
		}()
	}
	for range master.replicas {
		if <-promoted {
			return true
		}
	}
	return false
}

// isReplacedBy is false for a master without replicas, whose id changes when the first one joins.
func (s *server) isReplacedBy(id string) bool { return s != nil && len(s.replicas) > 0 && s.id != id }

func (s *server) succeeds(old *server) bool { return s.isMaster && s.formerID == old.id }

// ask describes the server at an address. Of one that does not answer in time, it knows nothing.
func (c *conn) ask(address string) *server {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer c.clock.AfterFunc(askTimeout, cancel)()
	s, err := c.connectTo(ctx, address)
	defer s.close()
	if err != nil {
		return new(server)
	}
	info, _ := s.Do(ctx, s.B().Info().Section("replication").Build()).ToString()
	return parseServer(info)
}
