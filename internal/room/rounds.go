package room

import (
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/redis"
)

//go:embed room.lua
var roundSource string

var roundScript = rueidis.NewLuaScript(roundSource)

const (
	mostPerRound = 256
	mostPending  = 32 * mostPerRound
	tallyFields  = 8 // of the script's answer, the key included
)

var errRekeyed = errors.New("the room's key has changed")

// rounds takes visits to Redis. One call is under way at a time, and all that
// come meanwhile share the next, so a crowd does not become a crowd of calls.
type rounds struct {
	names  []string
	keys   atomic.Pointer[signer] // this node's own until Redis has answered
	latest atomic.Pointer[tally]

	mu      sync.Mutex
	pending []*errand
	running bool
}

// errand is one visit on its way.
type errand struct {
	terms   terms
	opened  *signer
	vouched bool
	standing
	err  error
	done chan struct{}
}

func (r *rounds) init(store *redis.Store, name string) {
	prefix := store.Prefix + "room:{" + url.QueryEscape(name) + "}:"
	r.names = []string{prefix + "counts", prefix + "seats", prefix + "seen"}
	r.keys.Store(newSigner(newKey()))
	r.latest.Store(&tally{})
}

func (r *rounds) signer() *signer { return r.keys.Load() }
func (r *rounds) known() tally    { return *r.latest.Load() }

func (r *rounds) ask(t terms, opened *signer, presented ticket, vouched bool) (standing, error) {
	e := &errand{terms: t, opened: opened, vouched: vouched, standing: standing{ticket: presented}, done: make(chan struct{})}
	r.mu.Lock()
	if len(r.pending) >= mostPending || !t.store.Healthy() {
		r.mu.Unlock()
		return standing{}, redis.ErrUnavailable
	}
	if r.pending = append(r.pending, e); !r.running {
		r.running = true
		go r.run()
	}
	r.mu.Unlock()
	<-e.done
	return e.standing, e.err
}

func (r *rounds) run() {
	for round := r.next(); len(round) > 0; round = r.next() {
		err := r.send(round)
		for _, e := range round {
			e.err = err
			close(e.done)
		}
	}
}

// next takes errands whose tickets the same signer opened.
func (r *rounds) next() []*errand {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := 0
	for n < min(len(r.pending), mostPerRound) && r.pending[n].opened == r.pending[0].opened {
		n++
	}
	round := r.pending[:n:n]
	r.pending, r.running = r.pending[n:], n > 0
	return round
}

func (r *rounds) send(round []*errand) error {
	last := round[len(round)-1]
	t, key := last.terms, last.opened.key
	args := append(make([]string, 0, 6+3*len(round)), key)
	for _, n := range []int64{int64(t.active), t.session.Milliseconds(), t.patience().Milliseconds(), max(t.opens.UnixMilli(), 0), mostWaiting} {
		args = append(args, strconv.FormatInt(n, 10))
	}
	for _, e := range round {
		vouched := "0"
		if e.vouched {
			vouched = "1"
		}
		args = append(args, strconv.Itoa(int(e.ticket.kind)), strconv.FormatUint(e.ticket.number, 10), vouched)
	}
	reply, err := t.store.Run(roundScript, r.names, args)
	if err != nil {
		return err
	}
	values, err := reply.ToArray()
	if len(values) == 1 {
		if key, err = values[0].ToString(); err == nil {
			r.keys.Store(newSigner(key))
			return errRekeyed
		}
	}
	if err != nil || len(values) != tallyFields+3*len(round) {
		return fmt.Errorf("the store's answer has %d values", len(values))
	}
	r.read(values, round)
	return nil
}

func (r *rounds) read(values []rueidis.RedisMessage, round []*errand) {
	next := func() uint64 {
		values = values[1:]
		n, _ := values[0].AsInt64()
		return uint64(n)
	}
	counts := tally{Front: next(), Next: next(), Lots: next(), Draw: next(), Base: next(), Drawn: next(), inside: int(next())}
	r.latest.Store(&counts)
	for _, e := range round {
		given := ticket{kind: kind(next()), number: next()}
		if given.kind == early {
			given.stamp = counts.Draw
		}
		if given.kind != guest {
			e.ticket = given
		}
		e.admitted, e.tally = next() == 1, counts
	}
}
