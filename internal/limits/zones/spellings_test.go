package zones_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/edge/edge/internal/testkit/redistest"
)

// forgetStamps leaves the counts as 0.1.0 stores them.
func forgetStamps(store *redistest.Server) {
	store.Command("EVAL", `for _, key in ipairs(redis.call("KEYS", "*:limit:*")) do
		if key:find(":total:{") then redis.call("HDEL", key, "at") else redis.call("DEL", key) end
	end`, "0")
}

var fieldReads = regexp.MustCompile(`cmdstat_(?:hget|hexists):calls=(\d+)`)

// readsDuring counts the store's reads of single fields, those of its scripts too.
func readsDuring(store *redistest.Server, work func()) (reads int) {
	store.Command("CONFIG", "RESETSTAT")
	work()
	for _, found := range fieldReads.FindAllStringSubmatch(store.Command("INFO", "commandstats"), -1) {
		n, _ := strconv.Atoi(found[1])
		reads += n
	}
	return reads
}

// longKey has over 100 spellings, and a sale reads far fewer fields.
var longKey = strings.Repeat("klmno", 9)

const lookupReads = 90

func TestCountsUnderOtherSpellingsHold(t *testing.T) {
	store := redistest.Start(t)
	for name, c := range map[string]struct{ before, after string }{
		"disk":  {"", ""},
		"store": {"store=s", "store=s"},
		"moved": {"", "store=s"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, store.URL()+" prefix="+name, "total max=3 verbatim "+c.before)
			for _, key := range []string{"%74v", "t%76", "tv/a%40b.com"} {
				n.buy(key)
			}
			n.restart("total max=3 " + c.after)
			n.wantLeft("tv", 1)
			n.wantLeft("tv/a@b.com", 2)
			n.reset("tv")
			n.wantLeft("tv", 3)
		})
	}
}

func TestEveryNodeLooksForTheCountsOfAnOlderRelease(t *testing.T) {
	store := redistest.Start(t)
	old := newNode(t, store.URL(), "total max=3 verbatim store=s")
	old.buy("%74v")
	old.buy("%72adio")
	old.Stop()
	forgetStamps(store)
	first := newNode(t, store.URL(), "total max=3 store=s")
	first.wantLeft("tv", 2)
	redistest.Eventually(t, "the keys have stamps", func() bool {
		return strings.Contains(store.Command("KEYS", "*setting"), "setting")
	})
	second := newNode(t, store.URL(), "total max=3 store=s")
	second.wantLeft("radio", 2)

	if reads := readsDuring(store, func() { second.buy(longKey) }); reads < lookupReads {
		t.Errorf("a key's first sale has read only %d fields", reads)
	}
	if reads := readsDuring(store, func() { second.buy(longKey) }); reads >= lookupReads {
		t.Errorf("its second has read %d", reads)
	}
	second.reset("")
	second.restart("total max=3 store=s")
	wantNoLookups(second, store)
}

func wantNoLookups(n node, store *redistest.Server) {
	tries := 0
	redistest.Eventually(n.TB, "a new key costs no lookup", func() bool {
		tries++
		return readsDuring(store, func() { n.buy(longKey + strconv.Itoa(tries)) }) < lookupReads
	})
}

func TestANewTotalLooksForNoSpellings(t *testing.T) {
	store := redistest.Start(t)
	n := newNode(t, store.URL(), "total max=3 store=s")
	n.buy("a%40b")
	n.restart("total max=3 store=s")
	wantNoLookups(n, store)
}

func TestARefusalByTheNodeLooksForNoSpellings(t *testing.T) {
	store := redistest.Start(t)
	const zone = "total max=1 distinct=$arg_u store=s"
	n := newNode(t, store.URL(), zone+" verbatim")
	n.Post("/?k=tv&u=a%40b", "").Want(200)
	n.restart(zone)
	const flood = 400
	store.Command("CONFIG", "RESETSTAT")
	for i := range flood {
		n.Post("/?k=tv&u=x%40"+strconv.Itoa(i), "").Want(429)
	}
	found := regexp.MustCompile(`cmdstat_hexists:calls=(\d+)`).FindStringSubmatch(store.Command("INFO", "commandstats"))
	if calls, _ := strconv.Atoi(found[1]); calls == flood {
		t.Errorf("each of %d refusals has asked the store", flood)
	}
	n.Post("/?k=tv&u=a%40b", "").Want(200)
}
