package compat

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/testkit/redistest"
)

// command returns a line for redis-cli.
func command(name string, args ...string) string {
	line := []byte(name)
	for _, arg := range args {
		line = append(line, ' ', '"')
		for _, b := range []byte(arg) {
			switch {
			case b == '"' || b == '\\':
				line = append(line, '\\', b)
			case b < ' ' || b > '~':
				line = fmt.Appendf(line, `\x%02x`, b)
			default:
				line = append(line, b)
			}
		}
		line = append(line, '"')
	}
	return string(line) + "\n"
}

// dumpRedis returns the commands that make each key again, with its type, value and time to live.
// Unlike DUMP's, that form is readable, and does not depend on Redis's version.
func dumpRedis(t *testing.T, server *redistest.Server) string {
	c, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{server.Address}, DisableCache: true})
	must(t, err)
	defer c.Close()
	do := func(words ...string) rueidis.RedisResult {
		result := c.Do(t.Context(), c.B().Arbitrary(words...).Build())
		must(t, result.Error())
		return result
	}
	keys, _ := do("KEYS", "*").AsStrSlice()
	slices.Sort(keys)
	var dump strings.Builder
	for _, key := range keys {
		if strings.Contains(key, ":probe:") { // a health check's, which holds nothing
			continue
		}
		dump.WriteString(dumpValue(t, key, do))
		if ttl, _ := do("PTTL", key).AsInt64(); ttl > 0 {
			dump.WriteString(command("PEXPIRE", key, strconv.FormatInt(ttl, 10)))
		}
	}
	return dump.String()
}

func dumpValue(t *testing.T, key string, do func(...string) rueidis.RedisResult) (commands string) {
	switch kind, _ := do("TYPE", key).ToString(); kind {
	case "string":
		value, _ := do("GET", key).ToString()
		return command("SET", key, value)
	case "hash":
		fields, _ := do("HGETALL", key).AsStrMap()
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			commands += command("HSET", key, name, fields[name])
		}
	case "zset":
		members, _ := do("ZRANGE", key, "0", "-1", "WITHSCORES").AsZScores()
		for _, m := range members {
			commands += command("ZADD", key, strconv.FormatFloat(m.Score, 'f', -1, 64), m.Member)
		}
	case "stream":
		entries, _ := do("XRANGE", key, "-", "+").AsXRangeSlices()
		for _, entry := range entries {
			args := []string{key, entry.ID}
			for _, field := range entry.FieldValues {
				args = append(args, field.Field, field.Value)
			}
			commands += command("XADD", args...)
		}
	default:
		t.Fatalf("cannot dump %s, which is a %s", key, kind)
	}
	return commands
}

// keepOldNodeAlive stands in for the old node during a rolling upgrade: it renews the node's heartbeat,
// and the permit of its request in progress. Both would otherwise lapse in seconds.
const keepOldNodeAlive = `
local inAnHour = redis.call("TIME")[1] + 3600
for pattern, perSecond in pairs({ ["*{fleet}:heard"] = 1e3, ["*:concurrent:*"] = 1e6 }) do
	for _, key in ipairs(redis.call("KEYS", pattern)) do
		redis.call("PERSIST", key)
		if redis.call("TYPE", key).ok == "zset" then
			redis.call("ZADD", key, inAnHour * perSecond, redis.call("ZRANGE", key, 0, 0)[1])
		end
	end
end`

// postponeWindows moves the ends of windows by ARGV[1] microseconds. A window lasts ten years at most, so
// unlike the rest of the state it cannot be made to outlive these tests.
const postponeWindows = `
local function later(time) return string.format("%.0f", time + ARGV[1]) end
local function postpone(key)
	if redis.call("TYPE", key).ok == "zset" then
		redis.call("ZINCRBY", key, ARGV[1], redis.call("ZRANGE", key, 0, 0)[1])
	elseif key:find("distinct") then
		redis.call("HSET", key, "ends", later(redis.call("HGET", key, "ends")))
	else
		for _, ends in ipairs(redis.call("HKEYS", key)) do
			local count = redis.call("HGET", key, ends)
			redis.call("HDEL", key, ends)
			redis.call("HSET", key, later(ends), count)
		end
	end
end
for _, pattern in ipairs({ "*:limit:fixed*", "*:limit:sliding*" }) do
	for _, key in ipairs(redis.call("KEYS", pattern)) do postpone(key) end
end`

func loadRedis(t *testing.T, server *redistest.Server, dump string, age time.Duration) {
	dump += command("EVAL", keepOldNodeAlive, "0")
	dump += command("EVAL", postponeWindows, "0", strconv.FormatInt(age.Microseconds(), 10))
	load := exec.Command("redis-cli", "-p", server.Port, "--no-raw")
	load.Stdin = strings.NewReader("MULTI\n" + dump + "EXEC\n")
	output, err := load.CombinedOutput()
	if err != nil || strings.Contains(string(output), "(error)") || strings.Contains(string(output), "Invalid") {
		t.Fatalf("loading Redis: %v\n%s", err, output)
	}
}
