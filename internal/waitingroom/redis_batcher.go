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

// Two of the script's verdicts. The third is a plain admission.
const (
	verdictWait  = 0
	verdictTrial = 2
)

var errRekeyed = errors.New("the room's key has changed")

// redisBatcher takes tickets to Redis. One call is under way at a time, and all that
// come meanwhile share the next, so a crowd does not become a crowd of calls.
type redisBatcher struct {
	names  []string
	keys   atomic.Pointer[signer] // this node's own until Redis has answered
	latest atomic.Pointer[counters]

	mu      sync.Mutex
	pending []*pendingTicket
	running bool
}

// standing is what only the node knows about a ticket.
type standing struct {
	vouched bool // the holder is inside, so Redis gives back a seat that it has lost
	late    bool // it may be used by a late comer
}

// pendingTicket is a ticket on its way to Redis.
type pendingTicket struct {
	params params
	opened *signer
	visit  visit
	standing
	admission
	err  error
	done chan struct{}
}

func (b *redisBatcher) init(store *redis.Store, name string) {
	prefix := store.Prefix + "room:{" + url.QueryEscape(name) + "}:"
	b.names = []string{
		prefix + "counts", prefix + "seats", prefix + "seen", prefix + "late", prefix + "clients", prefix + "places",
	}
	b.keys.Store(newSigner(newKey()))
	b.latest.Store(&counters{})
}

func (b *redisBatcher) signer() *signer      { return b.keys.Load() }
func (b *redisBatcher) lastCounts() counters { return *b.latest.Load() }

func (b *redisBatcher) submit(p params, opened *signer, v visit, known standing) (admission, error) {
	e := &pendingTicket{
		params: p, opened: opened, visit: v, standing: known, admission: admission{ticket: v.ticket},
		done: make(chan struct{}),
	}
	b.mu.Lock()
	if len(b.pending) >= maxPending || !p.store.Healthy() {
		b.mu.Unlock()
		return admission{}, redis.ErrUnavailable
	}
	b.pending = append(b.pending, e)
	if !b.running {
		b.running = true
		go b.run()
	}
	b.mu.Unlock()
	<-e.done
	return e.admission, e.err
}

func (b *redisBatcher) run() {
	for batch := b.next(); len(batch) > 0; batch = b.next() {
		err := b.send(batch)
		for _, e := range batch {
			e.err = err
			close(e.done)
		}
	}
}

// next takes tickets that the same signer opened.
func (b *redisBatcher) next() []*pendingTicket {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := 0
	for n < min(len(b.pending), maxBatch) && b.pending[n].opened == b.pending[0].opened {
		n++
	}
	batch := b.pending[:n:n]
	b.pending = b.pending[n:]
	b.running = n > 0
	return batch
}

func (b *redisBatcher) send(batch []*pendingTicket) error {
	last := batch[len(batch)-1]
	p := last.params
	key := last.opened.key
	args := append(make([]string, 0, 9+8*len(batch)), key)
	for _, n := range []int64{
		int64(p.active), p.session.Milliseconds(), p.idleTimeout().Milliseconds(),
		max(p.opens.UnixMilli(), 0), maxWaiting, p.trial().Milliseconds(), int64(p.perAddress), int64(p.perCookie),
	} {
		args = append(args, strconv.FormatInt(n, 10))
	}
	for _, e := range batch {
		v := e.visit
		for _, n := range []uint64{uint64(v.kind), v.number, uint64(v.id()), uint64(v.network), uint64(v.client)} {
			args = append(args, strconv.FormatUint(n, 10))
		}
		args = append(args, strconv.FormatBool(e.vouched), strconv.FormatBool(e.late), strconv.FormatBool(v.drawn))
	}
	reply, err := p.store.Run(script, b.names, args)
	if err != nil {
		return err
	}
	values, err := reply.ToArray()
	if len(values) == 1 {
		key, err = values[0].ToString()
		if err == nil {
			b.keys.Store(newSigner(key))
			return errRekeyed
		}
	}
	if err != nil || len(values) != counterFields+3*len(batch) {
		return fmt.Errorf("the store's answer has %d values", len(values))
	}
	b.read(values, batch)
	return nil
}

func (b *redisBatcher) read(values []rueidis.RedisMessage, batch []*pendingTicket) {
	next := func() uint64 {
		values = values[1:]
		n, _ := values[0].AsInt64()
		return uint64(n)
	}
	counts := counters{
		Front: next(), Next: next(), Lots: next(), Draw: next(), Base: next(), Drawn: next(), inside: int(next()),
	}
	b.latest.Store(&counts)
	for _, e := range batch {
		given := ticket{kind: kind(next()), number: next()}
		if given.kind == lottery {
			given.stamp = counts.Draw
		}
		if given.kind != e.ticket.kind || given.number != e.ticket.number { // else it keeps its stamp
			e.ticket = given
		}
		verdict := next()
		e.admitted = verdict != verdictWait
		e.onTrial = verdict == verdictTrial
		e.counts = counts
	}
}
