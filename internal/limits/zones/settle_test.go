package zones

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

type record = modapi.Record

func answered(status int) modapi.Attempt { return modapi.Attempt{Sent: 100, Status: status} }

func stopped(reason plugin.Reason) plugin.Outcome { return plugin.Outcome{Reason: reason} }

var (
	unconnected = modapi.Attempt{Status: 502}
	abandoned   = modapi.Attempt{Sent: 100}
	page        = modapi.Attempt{Sent: 100, Status: 200, ForPage: true}
)

func proxied(attempts ...modapi.Attempt) record { return record{Proxied: true, Attempts: attempts} }

type settleCase struct {
	record record
	status int
	facts  chargeFacts
	want   settlement
}

// The cases follow the table under "Stock" in docs/limiting.md.
var settleCases = map[string]settleCase{
	"refused by a limit": {record: record{Stopped: stopped("limit")}, status: 429, want: refund},
	"shed to a fallback page": {
		record: record{Stopped: stopped("overload"), Fallback: "file"}, status: 200, want: refund,
	},
	"no connection":                   {record: proxied(unconnected), status: 502, want: refund},
	"the client left before the call": {record: proxied(), status: 499, want: refund},
	"its body could not be stored":    {record: proxied(), status: 500, want: refund},
	"another's cache fill timed out": {
		record: record{Proxied: true, Stopped: stopped("timeout")}, status: 200, want: refund,
	},

	"the upstream rejects it": {record: proxied(answered(409)), status: 409, want: refund},
	"every server rejects it": {record: proxied(answered(429), answered(404)), status: 404, want: refund},
	"a script rejects it":     {record: record{HandlerStatus: 403}, status: 403, want: refund},
	"the cache has a 404":     {record: proxied(), status: 404, want: refund},

	"the upstream accepts it":     {record: proxied(answered(201)), status: 201, want: keep},
	"the upstream fails":          {record: proxied(answered(500)), status: 500, want: keep},
	"a retry accepts it":          {record: proxied(unconnected, answered(200)), status: 200, want: keep},
	"a retry rejects what failed": {record: proxied(answered(503), answered(409)), status: 409, want: keep},
	"a script accepts it":         {status: 200, want: keep},
	"a script fails":              {record: record{HandlerStatus: 500}, status: 500, want: keep},
	"the client leaves a script":  {status: 499, want: keep},
	"the cache answers":           {record: proxied(), status: 200, want: keep},
	"a wrapped handler fails": {
		record: record{HandlerStatus: 500, Stopped: stopped("http_500")}, status: 503, want: keep,
	},

	"it times out":                      {record: proxied(answered(504)), status: 504, want: keep},
	"the client leaves once it is sent": {record: proxied(abandoned), status: 499, want: keep},
	"a retry times out, and the fallback says 429": {
		record: record{
			Proxied: true, Attempts: []modapi.Attempt{answered(429), answered(504)}, Stopped: stopped("timeout"),
		}, status: 429, want: keep,
	},
	"fallback_after leaves its call running": {
		record: record{Proxied: true, CallPending: true, Stopped: stopped("timeout")}, status: 200, want: keep,
	},

	"a proxied page for a failure": {
		record: record{ErrorPage: true, Attempts: []modapi.Attempt{unconnected, page}}, status: 502, want: refund,
	},
	"a proxied page for a script's failure": {
		record: record{ErrorPage: true, HandlerStatus: 500, Attempts: []modapi.Attempt{page}}, status: 404, want: keep,
	},
	"a page that has its own stock": {
		record: record{ErrorPage: true, Attempts: []modapi.Attempt{page}}, status: 502,
		facts: chargeFacts{forPage: true}, want: keep,
	},
	"an error that came before the charge": {
		record: record{HandlerStatus: 503, Stopped: stopped("breaker")}, status: 503,
		facts: chargeFacts{afterHandler: true}, want: refund,
	},
	"a fallback's script places it": {
		record: record{Stopped: stopped("breaker"), Fallback: "@lua"}, status: 200,
		facts: chargeFacts{byFallbackScript: true}, want: keep,
	},

	"it is queued": {
		record: record{Proxied: true, Enqueued: true}, status: 202, facts: chargeFacts{inReceipt: true},
		want: leaveToQueue,
	},
	"the queue is full": {
		record: record{Proxied: true, Stopped: stopped("overload")}, status: 503, facts: chargeFacts{inReceipt: true},
		want: refund,
	},
	"it repeats a queued one": {record: record{Repeated: true}, status: 202, want: refund},
	"it repeats its own doubtful write": {
		record: record{Enqueued: true, Repeated: true}, status: 202, facts: chargeFacts{inReceipt: true},
		want: leaveToQueue,
	},
}

func TestSettle(t *testing.T) {
	names := map[settlement]string{refund: "refund", keep: "keep", leaveToQueue: "leave to the queue"}
	for name, c := range settleCases {
		if got := settle(&c.record, c.status, c.facts); got != c.want {
			t.Errorf("%s: %s, want %s", name, names[got], names[c.want])
		}
	}
}

func randomCase(random *rand.Rand) (c settleCase) {
	flip := func() bool { return random.IntN(2) == 0 }
	status := func() int { return []int{0, 200, 302, 404, 429, 499, 500, 504}[random.IntN(8)] }
	c.status = status()
	c.facts = chargeFacts{inReceipt: flip(), forPage: flip(), byFallbackScript: flip(), afterHandler: flip()}
	c.record = record{
		HandlerStatus: status(), ErrorPage: flip(), Proxied: flip(), CallPending: flip(), Enqueued: flip(),
	}
	if flip() {
		c.record.Stopped = stopped("timeout")
	}
	for range random.IntN(4) {
		attempt := modapi.Attempt{Status: status(), Sent: random.Int64N(2), ForPage: flip(), First: flip()}
		c.record.Attempts = append(c.record.Attempts, attempt)
	}
	return c
}

func TestAnOrderThatReachedTheShopIsNeverRefunded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		c := randomCase(random)
		order := answered([]int{0, 200, 303, 500, 502, 504}[random.IntN(6)])
		c.record.Attempts = slices.Insert(c.record.Attempts, random.IntN(len(c.record.Attempts)+1), order)
		if settle(&c.record, c.status, c.facts) == refund {
			t.Fatalf("refunded %+v", c)
		}
	}
}

func TestOnlyAQueueThatHasTheReceiptIsLeftToSettle(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 20_000 {
		c := randomCase(random)
		left := settle(&c.record, c.status, c.facts) == leaveToQueue
		if left != (c.record.Enqueued && c.facts.inReceipt) {
			t.Fatalf("left to the queue: %v, for %+v", left, c)
		}
	}
}
