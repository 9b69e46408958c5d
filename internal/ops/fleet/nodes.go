package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/ops/stats"
)

const (
	heartbeat   = time.Second
	downAfter   = 5 * time.Second  // after which a node no longer counts
	forgetAfter = 10 * time.Minute // after which it is forgotten
)

// Node is how a node was doing when it was last heard from.
type Node struct {
	Name    string      `json:"name"`
	Version string      `json:"version"`
	Up      bool        `json:"up" jsonschema:"Heard from in the last five seconds."`
	Self    bool        `json:"self,omitempty"`
	Started time.Time   `json:"started"`
	Seen    time.Time   `json:"seen" jsonschema:"By its own clock."`
	Rates   stats.Rates `json:"rates"`
	stats.Resources
	SwitchesOn []string `json:"switches_on,omitempty"`
}

type membership struct {
	describe                  func() Node
	id                        string
	lastHeartbeat, steadyFrom time.Time

	mu     sync.Mutex
	others []Node // as last listed
}

// The scripts take the sorted set of when each node was heard from, on Redis's clock, and the hash of what it said.
const clockScript = `
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
`

var heartbeatScript = rueidis.NewLuaScript(clockScript + `
local node, said, downAfter, forgetAfter = unpack(ARGV)
redis.call("ZADD", KEYS[1], now, node)
redis.call("HSET", KEYS[2], node, said)
for _, gone in ipairs(redis.call("ZRANGEBYSCORE", KEYS[1], 0, now - forgetAfter)) do
	redis.call("ZREM", KEYS[1], gone)
	redis.call("HDEL", KEYS[2], gone)
end
return redis.call("ZCOUNT", KEYS[1], now - downAfter, "+inf")`)

var listScript = rueidis.NewLuaScript(clockScript + `
local list, heard = {}, redis.call("ZRANGE", KEYS[1], 0, -1, "WITHSCORES")
for i = 1, #heard, 2 do
	if heard[i] ~= ARGV[1] then
		local up = now - heard[i + 1] <= tonumber(ARGV[2])
		list[#list + 1] = (up and "+" or "-") .. (redis.call("HGET", KEYS[2], heard[i]) or "")
	end
end
return list`)

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// member tells apart nodes of one name, and nodes whose state_path is a copy of another's.
func (f *Fleet) member() string { return f.overrides.Node + "/" + f.id }

func (f *Fleet) run(script *rueidis.Lua, args ...string) (reply rueidis.RedisMessage, err error) {
	err = f.Store.DoWithin(callTimeout, func(ctx context.Context, c rueidis.Client) (err error) {
		reply, err = script.Exec(ctx, c, []string{f.key("heard"), f.key("nodes")},
			append([]string{f.member()}, args...)).ToMessage()
		return err
	})
	return reply, err
}

func (f *Fleet) sendHeartbeat(now time.Time) error {
	said, err := json.Marshal(f.describe())
	if err != nil {
		return err
	}
	reply, err := f.run(heartbeatScript, string(said), millis(downAfter), millis(forgetAfter))
	if err != nil {
		return err
	}
	// After an outage the others need a moment to be heard, and too low a count would give this node too large a share.
	if now.Sub(f.lastHeartbeat) > 2*heartbeat {
		f.steadyFrom = now.Add(downAfter)
	}
	f.lastHeartbeat = now
	count, err := reply.AsInt64()
	if _, known := f.overrides.Join(0); err == nil && (int(count) > known || now.After(f.steadyFrom)) {
		f.overrides.Join(int(count))
		f.setNodes(int(count))
	}
	return err
}

// setNodes tells every store, since limits may have one of their own.
func (f *Fleet) setNodes(n int) {
	for _, store := range f.stores {
		store.SetNodes(n)
	}
}

// Others lists the other nodes. With an error it returns those last listed, as down.
func (f *Fleet) Others() ([]Node, error) {
	reply, err := f.run(listScript, millis(downAfter))
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		for i := range f.others {
			f.others[i].Up = false
		}
		return slices.Clone(f.others), err
	}
	lines, err := reply.AsStrSlice()
	f.others = nil
	for _, line := range lines {
		var n Node
		if json.Unmarshal([]byte(line[1:]), &n) == nil {
			n.Up = line[0] == '+'
			n.Self = false
			f.others = append(f.others, n)
		}
	}
	slices.SortFunc(f.others, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), a.Started.Compare(b.Started))
	})
	return slices.Clone(f.others), err
}
