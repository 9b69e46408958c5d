package waitingroom

import (
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/storage/redis"
)

//go:embed room.lua
var scriptSource string

var script = rueidis.NewLuaScript(scriptSource)

const (
	maxBatch      = 256
	maxPending    = 32 * maxBatch
	counterFields = 8 // of the script's answer, the key included
)

var errRekeyed = errors.New("the room's key has changed")

// redisBatcher takes visits to Redis. One call is under way at a time, and all that
// come meanwhile share the next, so a crowd does not become a crowd of calls.
type redisBatcher struct {
	names  []string
	keys   atomic.Pointer[signer] // this node's own until Redis has answered
	latest atomic.Pointer[counters]

	mu      sync.Mutex
	pending []*pendingTicket
	running bool
}

// pendingTicket is one visit on its way.
type pendingTicket struct {
	params  params
	opened  *signer
	vouched bool
	admission
	err  error
	done chan struct{}
}

func (r *redisBatcher) init(store *redis.Store, name string) {
	prefix := store.Prefix + "room:{" + url.QueryEscape(name) + "}:"
	r.names = []string{prefix + "counts", prefix + "seats", prefix + "seen"}
	r.keys.Store(newSigner(newKey()))
	r.latest.Store(&counters{})
}

func (r *redisBatcher) signer() *signer      { return r.keys.Load() }
func (r *redisBatcher) lastCounts() counters { return *r.latest.Load() }

func (r *redisBatcher) submit(t params, opened *signer, presented ticket, vouched bool) (admission, error) {
	e := &pendingTicket{
		params: t, opened: opened, vouched: vouched, admission: admission{ticket: presented}, done: make(chan struct{}),
	}
	r.mu.Lock()
	if len(r.pending) >= maxPending || !t.store.Healthy() {
		r.mu.Unlock()
		return admission{}, redis.ErrUnavailable
	}
	r.pending = append(r.pending, e)
	if !r.running {
		r.running = true
		go r.run()
	}
	r.mu.Unlock()
	<-e.done
	return e.admission, e.err
}

func (r *redisBatcher) run() {
	for round := r.next(); len(round) > 0; round = r.next() {
		err := r.send(round)
		for _, e := range round {
			e.err = err
			close(e.done)
		}
	}
}

// next takes errands whose tickets the same signer opened.
func (r *redisBatcher) next() []*pendingTicket {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := 0
	for n < min(len(r.pending), maxBatch) && r.pending[n].opened == r.pending[0].opened {
		n++
	}
	round := r.pending[:n:n]
	r.pending = r.pending[n:]
	r.running = n > 0
	return round
}

func (r *redisBatcher) send(round []*pendingTicket) error {
	last := round[len(round)-1]
	t := last.params
	key := last.opened.key
	args := append(make([]string, 0, 6+3*len(round)), key)
	for _, n := range []int64{
		int64(t.active), t.session.Milliseconds(), t.idleTimeout().Milliseconds(),
		max(t.opens.UnixMilli(), 0), maxWaiting,
	} {
		args = append(args, strconv.FormatInt(n, 10))
	}
	for _, e := range round {
		vouched := "0"
		if e.vouched {
			vouched = "1"
		}
		args = append(args, strconv.Itoa(int(e.ticket.kind)), strconv.FormatUint(e.ticket.number, 10), vouched)
	}
	reply, err := t.store.Run(script, r.names, args)
	if err != nil {
		return err
	}
	values, err := reply.ToArray()
	if len(values) == 1 {
		key, err = values[0].ToString()
		if err == nil {
			r.keys.Store(newSigner(key))
			return errRekeyed
		}
	}
	if err != nil || len(values) != counterFields+3*len(round) {
		return fmt.Errorf("the store's answer has %d values", len(values))
	}
	r.read(values, round)
	return nil
}

func (r *redisBatcher) read(values []rueidis.RedisMessage, round []*pendingTicket) {
	next := func() uint64 {
		values = values[1:]
		n, _ := values[0].AsInt64()
		return uint64(n)
	}
	counts := counters{
		Front: next(), Next: next(), Lots: next(), Draw: next(), Base: next(), Drawn: next(), inside: int(next()),
	}
	r.latest.Store(&counts)
	for _, e := range round {
		given := ticket{kind: kind(next()), number: next()}
		if given.kind == lottery {
			given.stamp = counts.Draw
		}
		if given.kind != provisional {
			e.ticket = given
		}
		e.admitted = next() == 1
		e.counts = counts
	}
}
