// Package room is the waiting room: numbered tickets, a line that calls them
// in order, and seats inside. A waiter costs four bytes and no connection.
package room

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/control"
	"github.com/edge/edge/internal/redis"
	"github.com/edge/edge/plugin"
)

// Room is one waiting_room_zone in one configuration.
type Room struct {
	Name     string
	Active   int // 0 follows the upstream's gate
	Session  time.Duration
	Opens    time.Time
	Upstream control.Upstream // nil for none
	Store    *redis.Store     // nil for this node alone

	clock    plugin.Clock
	admitted *control.Counter
	override atomic.Pointer[control.RoomOverride]
	*state
}

// state is what outlives a reload.
type state struct {
	hall  hall
	seats atomic.Int64 // what the upstream bears
	pace  atomic.Int64 // the time from one number to the next; 0 if unknown

	tending  sync.Mutex
	bearing  bearing
	progress progress
	trouble  error
}

// Verdict is what a visitor is told.
type Verdict struct {
	Admitted bool
	Cookie   []byte // to be set; nil if the one presented stands
	Position uint64 // 0 before the draw, and for one who has no place
	Wait     time.Duration
	Refresh  time.Duration // when to ask again
	Opens    time.Time     // zero once the room is open
}

// Visit takes a visitor's cookie, which may be anything.
func (r *Room) Visit(cookie []byte) Verdict {
	now := r.clock.Now()
	for {
		keys := r.hall.signer()
		presented := keys.open(cookie)
		t := r.terms(presented.kind == blank)
		s, err := r.present(now, t, keys, presented)
		if errors.Is(err, errRekeyed) {
			continue
		}
		v := r.verdict(now, t, s)
		if s.ticket != presented && s.ticket.kind != blank {
			if v.Cookie = keys.seal(s.ticket); s.admitted && presented.kind != guest {
				r.admitted.Inc()
			}
		}
		return v
	}
}

// present turns a lot that has been drawn into its number.
func (r *Room) present(now time.Time, t terms, keys *signer, presented ticket) (standing, error) {
	if presented.kind != early {
		return r.hall.visit(now, t, keys, presented)
	}
	counts := r.hall.known()
	if presented.stamp >= counts.Draw && !now.Before(t.opens) {
		s, err := r.hall.visit(now, t, keys, ticket{kind: onlooker})
		if counts = s.tally; err != nil {
			return s, err
		}
	}
	switch {
	case presented.stamp >= counts.Draw && (now.Before(t.opens) || counts.Lots > 0):
		return standing{ticket: presented, tally: counts}, nil
	case presented.stamp == counts.Draw-1 && presented.number < counts.Drawn:
		return r.hall.visit(now, t, keys, ticket{kind: numbered, number: counts.Base + keys.shuffle(presented, counts.Drawn)})
	}
	return r.hall.visit(now, t, keys, ticket{})
}

// Glance is Visit for one who keeps no cookie. It takes no place, and passes while there is one to spare.
func (r *Room) Glance() Verdict {
	now, t, counts := r.clock.Now(), r.terms(true), r.hall.known()
	return r.verdict(now, t, standing{admitted: counts.waiting() == 0 && counts.inside < t.active && !now.Before(t.opens), tally: counts})
}

func (r *Room) terms(forNewcomer bool) terms {
	const spare = 64 // seats beyond the count last seen, which other nodes may have raised
	override := r.override.Load()
	t := terms{active: min(cmp.Or(override.Active, r.Active), MostActive), session: r.Session, opens: r.Opens, store: r.Store}
	switch {
	case override.Paused:
		t.active = 0
	case t.active == 0:
		// While nobody waits and the gate has room, nobody need start to.
		if t.active = int(r.seats.Load()); forNewcomer {
			if counts := r.hall.known(); counts.waiting() == 0 && counts.inside >= t.active && hasRoom(r.Upstream.Status()) {
				t.active = min(counts.inside+spare, MostActive)
			}
		}
	case r.Upstream != nil:
		t.active = min(t.active, int(r.seats.Load()))
	}
	return t
}

func (r *Room) verdict(now time.Time, t terms, s standing) Verdict {
	v := Verdict{Admitted: s.admitted}
	if s.admitted {
		return v
	}
	ahead := s.tally.waiting()
	if s.ticket.kind == numbered {
		v.Position = max(s.ticket.number, s.tally.Front) - s.tally.Front + 1
		ahead = v.Position
	}
	if v.Wait = r.timeFor(ahead, t); now.Before(t.opens) {
		v.Opens, v.Wait = t.opens, t.opens.Sub(now)
	}
	// A seat is empty from the call until the next refresh, so the head of the line asks often.
	// Within the first roomful, all may be called at once.
	v.Refresh = min(max(v.Wait/4, time.Second), t.patience()/3, 20*time.Second)
	if v.Position > 0 && v.Position <= uint64(max(t.active, 10)) {
		v.Refresh = min(v.Refresh, 5*time.Second)
	}
	return v
}

// timeFor goes by the pace of the line, and until that is known, by one session for each roomful.
func (r *Room) timeFor(numbers uint64, t terms) time.Duration {
	pace := cmp.Or(time.Duration(r.pace.Load()), t.session/time.Duration(max(t.active, r.Active, 1)))
	return time.Duration(min(float64(pace)*float64(numbers), float64(7*24*time.Hour)))
}

// Status implements [control.Room].
func (r *Room) Status(context.Context) (control.RoomStatus, error) {
	t, counts := r.terms(false), r.hall.known()
	status := control.RoomStatus{
		Opens: r.Opens, Auto: r.Active == 0, Active: int64(t.active), Inside: int64(counts.inside),
		Waiting: int64(counts.waiting()), Admitted: r.admitted.Value(), Wait: r.timeFor(counts.waiting(), t),
	}
	if r.Store != nil {
		if status.Store = r.Store.Name; !r.Store.Healthy() {
			return status, redis.ErrUnavailable
		}
	}
	return status, nil
}

// Steer implements [control.Room].
func (r *Room) Steer(override control.RoomOverride) { r.override.Store(&override) }
