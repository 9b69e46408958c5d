package zones

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

type (
	record   = modapi.Record
	attempts = []modapi.Attempt
	answers  = []modapi.Answer
)

func declines(status int) bool { return modapi.Declines(status, new(plugin.Header)) }

func answered(status int) modapi.Attempt {
	return modapi.Attempt{Sent: 100, Status: status, Declined: declines(status)}
}

func stopped(reason plugin.Reason) plugin.Outcome { return plugin.Outcome{Reason: reason} }

var (
	unconnected = modapi.Attempt{Status: 502}
	abandoned   = modapi.Attempt{Sent: 100}
	page        = modapi.Attempt{Sent: 100, Status: 200, ForPage: true}
)

type settleCase struct {
	record record
	facts  chargeFacts
	want   settlement
}

func called(want settlement, all ...modapi.Attempt) settleCase {
	return settleCase{record: record{Attempts: all}, want: want}
}

func handled(want settlement, all ...modapi.Answer) settleCase {
	for i := range all {
		all[i].Declined = declines(all[i].Status)
	}
	return settleCase{record: record{Answers: all}, want: want}
}

// The cases follow the table under "Stock" in docs/limiting.md.
var settleCases = map[string]settleCase{
	"refused by a limit":              {record: record{Stopped: stopped("limit")}, want: refund},
	"no connection":                   called(refund, unconnected),
	"the client left before the call": called(refund),
	"shed to a stale page":            {record: record{Stopped: stopped("overload"), CachedStatus: 200}, want: refund},
	"shed to a script's page":         handled(refund, modapi.Answer{Redirects: 1, Status: 200, AfterStop: true}),

	"the upstream rejects it": called(refund, answered(409)),
	"every server rejects it": called(refund, answered(429), answered(404)),
	"a script rejects it":     handled(refund, modapi.Answer{Status: 403}),
	"a script rejects it, and its page says 200": handled(refund, modapi.Answer{Status: 409},
		modapi.Answer{Redirects: 1, Status: 200, ForPage: true}),
	"the cache has a 404": {record: record{CachedStatus: 404}, want: refund},

	"the upstream has it sent elsewhere": called(refund, answered(308)),
	"a script answers a HEAD": {
		record: record{Answers: answers{{Status: 200}}}, facts: chargeFacts{onlyAsks: true}, want: refund,
	},

	"the upstream accepts it":     called(keep, answered(201)),
	"the upstream fails":          called(keep, answered(500)),
	"a retry accepts it":          called(keep, unconnected, answered(200)),
	"a retry rejects what failed": called(keep, answered(503), answered(409)),
	"a script accepts it":         handled(keep, modapi.Answer{Status: 200}),
	"a script fails":              handled(keep, modapi.Answer{Status: 500}),
	"the client leaves a script":  handled(keep, modapi.Answer{Status: 499}),
	"one script hands it to another": handled(keep, modapi.Answer{Status: 418},
		modapi.Answer{Redirects: 1, Status: 200}),
	"the cache answers": {record: record{CachedStatus: 200}, want: keep},

	"it times out":                      called(keep, answered(504)),
	"the client leaves once it is sent": called(keep, abandoned),
	"a retry of a rejection times out":  called(keep, answered(429), answered(504)),
	"fallback_after leaves its call running": {
		record: record{CallPending: true, Stopped: stopped("timeout")}, want: keep,
	},

	"a proxied page for a failure":  called(refund, unconnected, page),
	"a cached page for a rejection": {record: record{ErrorPage: true, CachedStatus: 200}, want: refund},
	"a proxied page for a script's failure": {
		record: record{Answers: answers{{Status: 500}}, Attempts: attempts{page}}, want: keep,
	},
	"a page that has its own stock": {
		record: record{Attempts: attempts{page}}, facts: chargeFacts{forPage: true}, want: keep,
	},
	"an error that came before the charge": {
		record: record{Answers: answers{{Status: 503}}}, facts: chargeFacts{redirects: 1}, want: refund,
	},
	"a fallback's script takes it, and fails": {
		record: record{Answers: answers{{Redirects: 1, Status: 500, AfterStop: true}}},
		facts:  chargeFacts{byScript: true, scriptRedirects: 1}, want: keep,
	},

	"it is queued": {
		record: record{Enqueued: true}, facts: chargeFacts{inReceipt: true}, want: leaveToQueue,
	},
	"the queue is full": {
		record: record{Stopped: stopped("overload")}, facts: chargeFacts{inReceipt: true}, want: refund,
	},
	"it repeats a queued one": {
		record: record{Repeated: true, Answers: answers{{Status: 202}}}, want: refund,
	},
	"it repeats a queued one, after a call of its own": {
		record: record{Repeated: true, Attempts: attempts{abandoned}}, want: keep,
	},
	"it is sent again on the first one's stock": {
		record: record{Attempts: attempts{answered(200)}}, facts: chargeFacts{paidEarlier: true}, want: refund,
	},
	"a repeat may be sent on its stock": {record: record{StockPledged: true}, want: keep},
	"it repeats its own doubtful write": {
		record: record{Enqueued: true, Repeated: true}, facts: chargeFacts{inReceipt: true}, want: leaveToQueue,
	},
}

func TestSettle(t *testing.T) {
	names := map[settlement]string{refund: "refund", keep: "keep", leaveToQueue: "leave to the queue"}
	for name, c := range settleCases {
		if got := settle(&c.record, c.facts); got != c.want {
			t.Errorf("%s: %s, want %s", name, names[got], names[c.want])
		}
	}
}

func randomCase(random *rand.Rand) (c settleCase) {
	flip := func() bool { return random.IntN(2) == 0 }
	status := func() int { return []int{0, 200, 302, 404, 429, 499, 500, 504}[random.IntN(8)] }
	c.facts = chargeFacts{inReceipt: flip(), forPage: flip(), byScript: flip(), redirects: random.IntN(2)}
	c.record = record{CachedStatus: status(), ErrorPage: flip(), CallPending: flip(), Enqueued: flip()}
	for redirects := range random.IntN(3) {
		answer := modapi.Answer{Redirects: redirects, Status: status(), AfterStop: flip(), ForPage: flip()}
		answer.Declined = declines(answer.Status)
		c.record.Answers = append(c.record.Answers, answer)
	}
	if flip() {
		c.record.Stopped = stopped("timeout")
	}
	for range random.IntN(4) {
		attempt := modapi.Attempt{Status: status(), Sent: random.Int64N(2), ForPage: flip(), First: flip()}
		attempt.Declined = declines(attempt.Status)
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
		if settle(&c.record, c.facts) == refund {
			t.Fatalf("refunded %+v", c)
		}
	}
}

func TestOnlyAQueueThatHasTheReceiptIsLeftToSettle(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 20_000 {
		c := randomCase(random)
		left := settle(&c.record, c.facts) == leaveToQueue
		if left != (c.record.Enqueued && c.facts.inReceipt) {
			t.Fatalf("left to the queue: %v, for %+v", left, c)
		}
	}
}
