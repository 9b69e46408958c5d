package redislimit_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/bucket"
)

func TestAPermitOutlivesNeitherItsNodeNorALossOfData(t *testing.T) {
	f := newFleet(t, "")
	z := zone{algorithm: bucket.Concurrent, max: 1}
	nodes := f.nodes(2, z)
	isFree := func() bool { return nodes[1].Take(z.request(f.now, 1, "")).OK }
	nodes[0].Take(z.request(0, 1, ""))
	f.server.Restart()
	f.set(0)
	f.recover()
	f.advance(20 * second)
	if isFree() {
		t.Error("a living node has lost its permit")
	}
	f.timers = nil // the first node dies
	f.advance(4 * second)
	if !isFree() {
		t.Error("a dead node has kept its permit")
	}
}

func TestAClaimIsSettledOnceByAnyNode(t *testing.T) {
	f := newFleet(t, "")
	z := zone{algorithm: bucket.Totalled, max: 10}
	nodes := f.nodes(3, z)
	returned := nodes[0].Claim(nodes[0].Take(z.request(0, 3, "")).Receipt)
	sold := nodes[0].Claim(nodes[0].Take(z.request(0, 4, "")).Receipt)
	for i, node := range nodes {
		if node.Settle(*returned, false) != nil || node.Settle(*sold, i == 0) != nil {
			t.Fatal("it was not settled")
		}
	}
	if g := nodes[1].Take(z.request(0, 1, "")); g.Remaining != 5 {
		t.Errorf("%d remain", g.Remaining)
	}
}

func TestARefundWaitsOutAnOutage(t *testing.T) {
	f := newFleet(t, "")
	z := zone{algorithm: bucket.Totalled, max: 1}
	node := f.nodes(1, z)[0]
	g := node.Take(z.request(0, 1, ""))
	f.server.Command("save")
	f.server.Kill()
	node.Refund(g.Receipt, 0)
	f.advance(second)
	f.server.Restart()
	f.recover()
	f.advance(second)
	if !node.Take(z.request(f.now, 1, "")).OK {
		t.Error("the refund was lost")
	}
}

// Later releases must read what this one has stored.
func TestTheKeysKeepTheirNamesAndValues(t *testing.T) {
	f := newFleet(t, "")
	for _, name := range []string{"token", "fixed", "total", "total, distinct and idle"} {
		node := f.nodes(1, table[name].zone)[0]
		g := node.Take(table[name].request(0, 1, "ann"))
		if strings.HasPrefix(name, "total") {
			node.Keep(g.Receipt)
			node.Flush()
		}
	}
	keys := strings.Fields(f.server.Command("keys", "edge:1:limit:*"))
	slices.Sort(keys)
	var got []string
	random := regexp.MustCompile(`\b([0-9a-f]{40}|[A-Z2-7]{26})\b`)
	for _, key := range keys {
		got = append(got, key+" "+random.ReplaceAllString(f.server.Command("--no-raw", "eval", dump, "1", key), "ID"))
	}
	const zone = "edge:1:limit:z%7B%2A%7D+"
	const key = ":{LHDhK3oGRvkiefQnx7OOcw}"
	const ann = `I\x91^\r}K@.0\x17\xd0\x10\xbc\x1c\x0e\x83`
	const now, later = "1800000000000000", "1800000060000000"
	const third, fourth = "3:total:index:{JxMgcNoXUmSg1VUDYQiBfg}", "4:total:index:{5HlBBgn8itIzKKJEnLHUGA}"
	index := ` "epoch ` + now + ` origin new latest ` + now + ` server ID k` + key[1:] + " " + now
	want := []string{
		zone + "1:token" + key + ` "1 1800000000000000"`,
		zone + "2:fixed" + key + ` "1800000060000000 1 0 60000000 1800000000000000"`,
		zone + third + index + ` 0"`,
		zone + third + `:nodes "ID ` + now + " " + now + ` ID"`,
		zone + "3:total" + key + ` "n 1 at 1800000000000000"`,
		zone + fourth + index + " " + later + `"`,
		zone + fourth + `:ends "` + key[1:] + " " + later + `"`,
		zone + fourth + `:nodes "ID ` + now + " " + now + ` ID"`,
		zone + "4:total" + key + ` "n 1 joins 1800000000000001 v` + ann + ` 1800000000000001 -1 ends ` + later +
			` ttl 60000000 at 1800000000000000"`,
		zone + "4:total" + key + `:ends "` + ann + ` 1800000060000000"`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

const dump = `local reads = { string = { "GET", KEYS[1] }, hash = { "HGETALL", KEYS[1] },
		zset = { "ZRANGE", KEYS[1], 0, -1, "WITHSCORES" } }
	local value = redis.call(unpack(reads[redis.call("TYPE", KEYS[1]).ok]))
	return type(value) == "table" and table.concat(value, " ") or value`
