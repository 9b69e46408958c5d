package queue_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

const leader = "me"

var roomy = queue.Capacity{PerKey: 1000, Zone: 1000}

func TestStores(t *testing.T) {
	for name, url := range map[string]func(*testing.T) string{
		"embedded": func(*testing.T) string { return "" },
		"redis":    func(t *testing.T) string { return redistest.Start(t).URL() },
		"cluster":  func(t *testing.T) string { return redistest.Cluster(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			open := opener(t, url(t))
			for name, test := range map[string]func(*testing.T, queue.Store){
				"model": testAgainstModel, "crowd": testConcurrentPuts, "expiry": testExpiry,
				"taken": testTakenIsNotDropped, "doubt": testDoubtIsRemembered, "direct": testDirectRecords,
				"window": testRepeatWindow,
			} {
				t.Run(name, func(t *testing.T) { test(t, open("{秒杀} "+name)) })
			}
		})
	}
}

func opener(t *testing.T, url string) func(zone string) queue.Store {
	w := redistest.Reach(edgetest.New(t))
	if url == "" {
		disk := statedb.New(t.TempDir())
		w.Must(disk.Open())
		t.Cleanup(func() { _ = disk.Close() })
		return func(zone string) queue.Store { return queue.NewEmbedded(disk, zone, w.Options.Clock) }
	}
	loaded := w.Loaded()
	w.Start("store r "+url+" timeout=20s;", "")
	shared := redis.Stores.All(loaded())["r"]
	redistest.Eventually(t, "the store is up", shared.Healthy)
	return func(zone string) queue.Store { return queue.NewStreams(shared, zone, 1, w.Options.Clock) }
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

type modelled struct {
	queue.Entry
	state queue.State
}

// model is a zone in plain maps.
type model struct {
	tickets    []queue.Ticket
	requests   map[queue.Ticket]*modelled
	lines      map[string][]queue.Ticket
	identities map[string]queue.Ticket
	debts      map[queue.Ticket]bool
}

func (m *model) count(state queue.State) (n int64) {
	for _, r := range m.requests {
		if r.state == state {
			n++
		}
	}
	return n
}

func (m *model) put(t *testing.T, s queue.Store, e queue.Entry) {
	capacity := queue.Capacity{PerKey: 4, Zone: 12}
	a, err := s.Put(e, capacity)
	if earlier, known := m.identities[string(e.Identity)]; known && e.Identity != nil {
		same(t, "a repeat", must(a, err), queue.Admission{Ticket: earlier})
		same(t, "its ticket", must(s.Find(e.Identity)).Ticket, earlier)
	} else if int64(len(m.lines[e.Key])) >= capacity.PerKey ||
		m.count(queue.Waiting)+m.count(queue.Parked) >= capacity.Zone {
		same(t, "a put without room", err, queue.ErrFull)
	} else {
		m.tickets = append(m.tickets, a.Ticket)
		m.lines[e.Key] = append(m.lines[e.Key], a.Ticket)
		m.requests[a.Ticket] = &modelled{e, queue.Waiting}
		m.identities[string(e.Identity)] = a.Ticket
		same(t, "the position", must(a, err).Position, int64(len(m.lines[e.Key])))
	}
}

func (m *model) move(t *testing.T, s queue.Store, ticket queue.Ticket, to queue.Transition) {
	r := m.requests[ticket]
	moved := must(s.Move([]queue.Ticket{ticket}, to))
	if r.state == to.State || r.state == queue.Done || r.state == queue.Dropped {
		same(t, "moves that are not allowed", moved, 0)
		return
	}
	same(t, "moves", moved, 1)
	m.lines[r.Key] = slices.DeleteFunc(m.lines[r.Key], func(other queue.Ticket) bool { return other == ticket })
	r.state = to.State
	if to.State == queue.Waiting {
		m.lines[r.Key] = append(m.lines[r.Key], ticket)
	} else if to.State != queue.Parked && r.Receipt != nil {
		m.debts[ticket] = to.Sold
	}
	maps.DeleteFunc(m.lines, func(_ string, line []queue.Ticket) bool { return len(line) == 0 })
}

func (m *model) compare(t *testing.T, s queue.Store, ticket queue.Ticket) {
	var lines []queue.Line
	for _, key := range slices.Sorted(maps.Keys(m.lines)) {
		lines = append(lines, queue.Line{Key: key, Tickets: m.lines[key]})
	}
	same(t, "the lines", must(s.Heads("", 10, 100)), lines)
	if len(lines) > 1 {
		same(t, "the second head", must(s.Heads(lines[0].Key+"\x00", 1, 1)), []queue.Line{
			{Key: lines[1].Key, Tickets: lines[1].Tickets[:1]},
		})
	}
	sum := must(s.Summary())
	same(t, "the counts", []int64{sum.Waiting, sum.Keys, sum.Parked}, []int64{
		m.count(queue.Waiting), int64(len(lines)), m.count(queue.Parked),
	})
	same(t, "the parked", int64(len(must(s.DeadLetters(1, 100)))), max(sum.Parked-1, 0))
	settlements := map[queue.Ticket]bool{}
	for _, d := range must(s.Settlements(100)) {
		settlements[d.Ticket] = d.Sold
		same(t, "a receipt", d.Receipt, m.requests[d.Ticket].Receipt)
	}
	same(t, "the debts", settlements, m.debts)

	r := m.requests[ticket]
	status := must(s.Status(ticket))
	sold, owed := m.debts[ticket]
	same(t, "the state", status.State, r.state)
	same(t, "a refund", status.Refund != nil, owed && !sold)
	same(t, "an answer", string(status.Answer) == "note", r.state == queue.Done)
	if r.state == queue.Waiting {
		place := int64(slices.Index(m.lines[r.Key], ticket) + 1)
		same(t, "the position is plausible", status.Position >= place && status.Position <= int64(len(m.lines[r.Key])),
			true)
		same(t, "the request", take(s, ticket, false), r.Request)
	}
}

func take(s queue.Store, ticket queue.Ticket, keep bool) []byte {
	must(s.Lead(leader))
	taken := must(s.Take(leader, ticket))
	if taken == nil {
		return nil
	}
	if !keep {
		taken.Release(false, true)
	}
	return taken.Request
}

func testAgainstModel(t *testing.T, s queue.Store) {
	random := rand.New(rand.NewPCG(7, 7))
	m := &model{
		nil, map[queue.Ticket]*modelled{}, map[string][]queue.Ticket{}, map[string]queue.Ticket{},
		map[queue.Ticket]bool{},
	}
	keys := []string{"", "a", "a\x00", "ab", "手机}\r\n", "\xff"}
	states := []queue.State{queue.Waiting, queue.Parked, queue.Done, queue.Dropped}
	recent := func() queue.Ticket { return m.tickets[len(m.tickets)-1-random.IntN(min(len(m.tickets), 30))] }
	for i := range 400 {
		switch step := random.IntN(20); {
		case i == 0, step < 9:
			e := queue.Entry{Key: keys[random.IntN(len(keys))], Request: fmt.Appendf(nil, "\x00\xff%d", i)}
			if step%2 == 0 {
				e.Identity = []byte{byte(random.IntN(60))}
			}
			if step%3 == 0 {
				e.Receipt = fmt.Appendf(nil, "\x01%d", i)
			}
			m.put(t, s, e)
		case step < 19:
			to := queue.Transition{State: states[random.IntN(len(states))], Sold: step%2 == 0, Keep: time.Hour}
			if to.State == queue.Done || to.State == queue.Parked {
				to.Note = []byte("note")
			}
			m.move(t, s, recent(), to)
		case len(m.debts) > 0:
			same(t, "paying", s.DeleteSettlements(must(s.Settlements(100))), nil)
			clear(m.debts)
		}
		m.compare(t, s, recent())
	}
	forged := m.tickets[0]
	forged[15] ^= 1
	same(t, "a forged ticket", must(s.Status(forged)), queue.Status{})
}

func testConcurrentPuts(t *testing.T, s queue.Store) {
	var admitted, repeats atomic.Int64
	var all sync.WaitGroup
	for i := range 300 {
		all.Go(func() {
			a, err := s.Put(queue.Entry{
				Identity: []byte{byte(i / 2)}, Request: []byte("x"),
			}, queue.Capacity{PerKey: 100, Zone: 1000})
			if a.Position > 0 {
				admitted.Add(a.Position)
			} else if err == nil {
				repeats.Add(1)
			} else if !errors.Is(err, queue.ErrFull) {
				t.Error(err)
			}
		})
	}
	all.Wait()
	same(t, "the sum of the positions, and the repeats", []int64{admitted.Load(), repeats.Load()}, []int64{5050, 100})
}

func testExpiry(t *testing.T, s queue.Store) {
	e := queue.Entry{Identity: []byte("k"), Request: []byte("x"), Receipt: []byte("r")}
	first := must(s.Put(e, roomy)).Ticket
	must(s.Move([]queue.Ticket{first}, queue.Transition{State: queue.Done, Keep: time.Millisecond}))
	redistest.Eventually(t, "the result is gone", func() bool { return must(s.Status(first)).State == "" })
	second := must(s.Put(e, roomy))
	must(s.Sweep())
	same(t, "the position of a late repeat", second.Position, int64(1))
	same(t, "the identity's ticket", must(s.Find(e.Identity)).Ticket, second.Ticket)
	same(t, "debts, which outlive results", len(must(s.Settlements(9))), 1)
}

func testTakenIsNotDropped(t *testing.T, s queue.Store) {
	e := queue.Entry{Request: []byte("x")}
	tickets := []queue.Ticket{must(s.Put(e, roomy)).Ticket, must(s.Put(e, roomy)).Ticket}
	take(s, tickets[0], true)
	same(t, "drops", must(s.Move(tickets, queue.Transition{State: queue.Dropped, Keep: time.Hour})), 1)
	same(t, "the one in delivery", must(s.Status(tickets[0])).State, queue.Waiting)
	same(t, "the dropped one's request", take(s, tickets[1], false), []byte(nil))
}

func testDoubtIsRemembered(t *testing.T, s queue.Store) {
	ticket := must(s.Put(queue.Entry{Request: []byte("x"), Receipt: []byte("r")}, roomy)).Ticket
	must(s.Lead(leader))
	var doubts []bool
	for _, unsent := range []bool{true, false, false} {
		taken := must(s.Take(leader, ticket))
		doubts = append(doubts, taken.InDoubt)
		taken.Release(false, unsent)
	}
	same(t, "the doubts", doubts, []bool{false, false, true})
}

func testDirectRecords(t *testing.T, s queue.Store) {
	id := []byte("k")
	swap := func(from, to string, keep time.Duration) bool {
		return must(s.SwapDirect(id, []byte(from), []byte(to), keep))
	}
	same(t, "the swaps", []bool{
		swap("ann", "x", time.Hour), swap("", "ann 1", time.Hour), swap("", "bob 1", time.Hour),
		swap("bob", "bob 2", time.Hour), swap("ann", "ann 2", time.Hour),
	}, []bool{false, true, false, false, true})
	same(t, "the record", string(must(s.Find(id)).Direct), "ann 2")
	same(t, "a deletion", swap("ann", "", 0) && swap("", "cy", time.Millisecond), true)
	redistest.Eventually(t, "the record is gone", func() bool { return must(s.Find(id)).Direct == nil })
	same(t, "a record after that", swap("", "dee", time.Hour), true)
	must(s.Sweep())
	same(t, "the record after a sweep", string(must(s.Find(id)).Direct), "dee")

	ticket := must(s.Put(queue.Entry{Identity: id, Fingerprint: []byte("f"), Request: []byte("x")}, roomy)).Ticket
	same(t, "the order, once queued", must(s.Find(id)), queue.Earlier{Ticket: ticket, Fingerprint: []byte("f")})
	same(t, "a record beside a ticket", swap("", "eve", time.Hour), false)
}

func testRepeatWindow(t *testing.T, s queue.Store) {
	e := queue.Entry{Identity: []byte("k"), Request: []byte("x"), RepeatWindow: time.Millisecond}
	ticket := must(s.Put(e, roomy)).Ticket
	time.Sleep(5 * time.Millisecond)
	same(t, "a repeat while it waits", must(s.Put(e, roomy)).Ticket, ticket)
	must(s.Move([]queue.Ticket{ticket}, queue.Transition{State: queue.Done, Keep: time.Hour}))
	redistest.Eventually(t, "the identity is free", func() bool { return must(s.Find(e.Identity)).Ticket != ticket })
	same(t, "the result", must(s.Status(ticket)).State, queue.Done)
}

func TestOneNodeLeadsInRedis(t *testing.T) {
	s := opener(t, redistest.Start(t).URL())("z")
	ticket := must(s.Put(queue.Entry{Request: []byte("x")}, roomy)).Ticket
	same(t, "the leads", []bool{must(s.Lead("a")), must(s.Lead("b")), must(s.Lead("a"))}, []bool{true, false, true})
	if taken, err := s.Take("b", ticket); err == nil || taken != nil {
		t.Error("a follower took a request")
	}
	s.Resign("b")
	same(t, "the lead after another's resignation", must(s.Lead("b")), false)
	s.Resign("a")
	same(t, "the lead after the leader's", must(s.Lead("b")), true)
}

func TestZoneRefusesWhileItsSlotMoves(t *testing.T) {
	t.Parallel()
	cluster := redistest.Cluster(t)
	s := opener(t, cluster.URL)("z")
	e := queue.Entry{Request: []byte("x")}
	must(s.Put(e, roomy))
	slot := cluster.Servers[0].Command("cluster", "keyslot", "{z}")
	at := slices.IndexFunc(cluster.Servers, func(server *redistest.Server) bool {
		return server.Command("cluster", "countkeysinslot", slot) != "0"
	})
	from := cluster.Servers[at]
	to := cluster.Servers[(at+1)%3]
	to.Command("cluster", "setslot", slot, "importing", from.Command("cluster", "myid"))
	from.Command("cluster", "setslot", slot, "migrating", to.Command("cluster", "myid"))
	if a, err := s.Put(e, roomy); err == nil || errors.Is(err, queue.ErrInDoubt) {
		t.Errorf("got %v and %v, want a plain refusal", a, err)
	}
	from.Command("cluster", "setslot", slot, "stable")
	same(t, "the next position", must(s.Put(e, roomy)).Position, int64(2))
}
