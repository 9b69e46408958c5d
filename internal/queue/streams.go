package queue

import (
	"cmp"
	"context"
	_ "embed" // for the script
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/plugin"
)

//go:embed streams.lua
var streamsSource string

var streamsScript = rueidis.NewLuaScript(streamsSource)

const (
	// minRedisTimeout is the least time that Redis gets to answer. A store's timeout suits limits, which have a way
	// out; an order has none.
	minRedisTimeout = time.Second
	// putRetryPeriod is how long a put whose answer was lost is repeated, to learn what became of it.
	putRetryPeriod = 2 * time.Second
	// maxTurnWait is how long a large request or answer waits for the others.
	maxTurnWait = 10 * time.Second
	// maxLargeTakes keeps a backlog that drains from standing in line before new orders.
	maxLargeTakes = 8
)

// Streams is a zone in Redis, which nodes share.
type Streams struct {
	redis    *redis.Store
	prefix   string
	clock    plugin.Clock
	parallel int

	largeTakes chan struct{}
}

// NewStreams returns the zone of that name. Other nodes hear of a request that is among the first parallel of its line.
func NewStreams(in *redis.Store, zone string, parallel int, clock plugin.Clock) *Streams {
	return &Streams{
		redis: in, prefix: in.Prefix + "queue:{" + url.QueryEscape(zone) + "}:", clock: clock, parallel: parallel,
		largeTakes: make(chan struct{}, maxLargeTakes),
	}
}

// reply is a script's answer, read from its start. It gives zero values past its end.
type reply []rueidis.RedisMessage

func (r *reply) text() (text string) {
	if len(*r) == 0 {
		return ""
	}
	if first := &(*r)[0]; first.IsInt64() {
		n, _ := first.ToInt64()
		text = strconv.FormatInt(n, 10)
	} else {
		text, _ = first.ToString()
	}
	*r = (*r)[1:]
	return text
}

func (r *reply) number() int64 {
	n, _ := strconv.ParseInt(r.text(), 10, 64)
	return n
}

func (r *reply) ticket() Ticket {
	t, _ := ParseTicket(r.text())
	return t
}

func (r *reply) bytes() []byte {
	if text := r.text(); text != "" {
		return []byte(text)
	}
	return nil
}

// run sends a command. If its answer is large, it learns the size first, and asks again when it is that one's turn.
func (s *Streams) run(command string, args ...any) (reply, error) {
	answer, err := s.exec(command, args, 0)
	if err == nil && answer.IsInt64() {
		size, _ := answer.ToInt64()
		if command == "take" {
			s.largeTakes <- struct{}{}
			defer func() { <-s.largeTakes }()
		}
		answer, err = s.exec(command, args, int(size))
	}
	if err != nil {
		return nil, err
	}
	return answer.ToArray()
}

// exec takes the size of a large answer, or 0 to accept only a small one.
func (s *Streams) exec(command string, args []any, size int) (answer rueidis.RedisMessage, err error) {
	largest := redis.SmallValue
	if size > 0 {
		largest = math.MaxInt32
	}
	texts := append(make([]string, 0, len(args)+2), command, strconv.Itoa(largest))
	for _, arg := range args {
		if raw, ok := arg.([]byte); ok {
			texts = append(texts, rueidis.BinaryString(raw))
			size += len(raw)
		} else {
			texts = append(texts, fmt.Sprint(arg))
		}
	}
	release, err := s.redis.Reserve(size, maxTurnWait)
	if err != nil {
		return answer, err
	}
	defer release()
	// Two keys that never exist make a Cluster refuse while the slot moves, when each server has only part of the zone.
	keys := []string{s.prefix, s.prefix + "absent"}
	var deposed error // is no failure of the store
	timeout := max(s.redis.Timeout, minRedisTimeout)
	err = s.redis.DoWithin(timeout, func(ctx context.Context, c rueidis.Client) (err error) {
		answer, err = streamsScript.Exec(ctx, c, keys, texts).ToMessage()
		if redis.Code(err) == "DEPOSED" {
			deposed = err
			return nil
		}
		return err
	})
	return answer, cmp.Or(err, deposed)
}

// commit is run for a change that must survive a failover. After an error other than [ErrInDoubt], nothing has changed.
func (s *Streams) commit(command string, args ...any) (reply, error) {
	write := s.redis.BeginWrite()
	answer, err := s.run(command, args...)
	if err == nil {
		err = write.Confirm(s.prefix)
	} else if redis.NeverRan(err) {
		return nil, err
	}
	if err != nil {
		return nil, doubt(err)
	}
	return answer, nil
}

// Put implements [Store].
func (s *Streams) Put(e Entry, capacity Capacity) (Admission, error) {
	ticket := Ticket(random(len(Ticket{})))
	began := s.clock.Now()
	for inDoubt := false; ; inDoubt = true {
		r, err := s.commit("put", ticket, e.Key, hex.EncodeToString(e.Identity), e.Fingerprint,
			e.RepeatWindow.Milliseconds(), e.Request, e.Receipt, began.UnixMilli(), capacity.PerKey,
			capacity.Zone, s.parallel)
		a := Admission{r.ticket(), r.number(), r.bytes()}
		if err == nil && a.Ticket == (Ticket{}) {
			err = ErrFull
		}
		switch {
		case err == nil, !inDoubt && !errors.Is(err, ErrInDoubt):
			return a, err
		case errors.Is(err, ErrFull), s.clock.Now().Sub(began) >= putRetryPeriod: // the first may still be on its way
			return a, doubt(err)
		}
		plugin.Sleep(context.Background(), s.clock, minBackoff)
	}
}

func doubt(err error) error {
	if errors.Is(err, ErrInDoubt) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrInDoubt, err)
}

// Find implements [Store].
func (s *Streams) Find(identity []byte) (Earlier, error) {
	r, err := s.run("find", hex.EncodeToString(identity))
	return Earlier{r.ticket(), r.bytes(), r.bytes()}, err
}

// SwapDirect implements [Store].
func (s *Streams) SwapDirect(identity, from, to []byte, keep time.Duration) (bool, error) {
	r, err := s.commit("swap_direct", hex.EncodeToString(identity), from, to, keep.Milliseconds())
	return r.number() == 1, err
}

// Status implements [Store].
func (s *Streams) Status(t Ticket) (Status, error) {
	r, err := s.run("status", t)
	status := Status{State: State(r.text()), Position: r.number(), Answer: r.bytes()}
	if receipt, owed := strings.CutPrefix(r.text(), "0"); owed {
		status.Refund = []byte(receipt)
	}
	return status, err
}

// Heads implements [Store].
func (s *Streams) Heads(from string, n, depth int) (lines []Line, err error) {
	r, err := s.run("heads", from, n, depth)
	for width := len(Ticket{}.String()); len(r) > 0; {
		line := Line{Key: r.text()}
		for text := range slices.Chunk(r.bytes(), width) {
			t, _ := ParseTicket(string(text))
			line.Tickets = append(line.Tickets, t)
		}
		lines = append(lines, line)
	}
	return lines, err
}

// Take implements [Store]. It fails for a node that has lost the lead.
func (s *Streams) Take(leader string, t Ticket) (*Taken, error) {
	r, err := s.commit("take", t, leader)
	if r.number() == 0 {
		return nil, err
	}
	taken := &Taken{Request: r.bytes(), InDoubt: r.number() == 1}
	taken.Release = func(ended, unsent bool) {
		if !ended {
			_, _ = s.run("release", t, leader, unsent) // else its next attempt does, and it stays in doubt
		}
	}
	return taken, nil
}

// Move implements [Store].
func (s *Streams) Move(tickets []Ticket, to Transition) (int, error) {
	args := []any{to.State, to.Note, 0, to.Keep.Milliseconds()}
	if to.Sold {
		args[2] = 1
	}
	for _, t := range tickets {
		args = append(args, t)
	}
	r, err := s.run("move", args...)
	return int(r.number()), err
}

// DeadLetters implements [Store].
func (s *Streams) DeadLetters(skip, n int) (all []DeadLetter, err error) {
	r, err := s.run("parked", skip, n)
	for len(r) > 0 && len(all) < n {
		all = append(all, DeadLetter{r.ticket(), r.text(), time.UnixMilli(r.number()), r.bytes()})
	}
	return all, err
}

// Settlements implements [Store].
func (s *Streams) Settlements(n int) (all []Settlement, err error) {
	r, err := s.run("settlements", n)
	for len(r) > 0 {
		t := r.ticket()
		settlement := r.bytes()
		if settlement != nil {
			all = append(all, Settlement{t, settlement[1:], settlement[0] == '1'})
		}
	}
	return all, err
}

// DeleteSettlements implements [Store].
func (s *Streams) DeleteSettlements(settlements []Settlement) error {
	tickets := make([]any, len(settlements))
	for i, settled := range settlements {
		tickets[i] = settled.Ticket
	}
	_, err := s.run("delete_settlements", tickets...)
	return err
}

// Sweep implements [Store]. Redis expires results itself.
func (*Streams) Sweep() (bool, error) { return false, nil }

// Summary implements [Store].
func (s *Streams) Summary() (Summary, error) {
	r, err := s.run("summary")
	return Summary{r.number(), r.number(), r.number(), time.UnixMilli(r.number())}, err
}

// Lead implements [Store].
func (s *Streams) Lead(leader string) (bool, error) {
	r, err := s.run("lead", leader, leaseTime.Milliseconds())
	return r.number() == 1, err
}

// Resign implements [Store].
func (s *Streams) Resign(leader string) {
	_, _ = s.run("resign", leader) // else the lease runs out
}

// Listen implements [Store].
func (s *Streams) Listen(ctx context.Context, onMessage func(Ticket)) {
	s.redis.Subscribe(ctx, s.prefix+"news", func(message string) {
		t, _ := ParseTicket(message)
		onMessage(t)
	})
}

// UnsafeSettings returns the settings by which the server that has the zone could lose requests.
func (s *Streams) UnsafeSettings() (unsafe []string) {
	r, _ := s.run("info")
	info := r.text()
	if strings.Contains(info, "aof_enabled:0") {
		unsafe = append(unsafe, "appendonly is off, so a restart of Redis loses requests")
	}
	if strings.Contains(info, "maxmemory_policy:allkeys") {
		unsafe = append(unsafe, "maxmemory-policy lets Redis evict requests")
	}
	return unsafe
}
