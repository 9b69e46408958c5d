package waitingroom

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/plugin"
)

// Room is one waiting_room_zone in one configuration.
type Room struct {
	Name    string
	Active  int // 0 follows the upstream's concurrency limiter
	Session time.Duration
	Opens   time.Time
	// The most places of one address, and clients of one seat; 0 is no limit.
	PerAddress, PerCookie int
	Upstream              registry.Upstream // nil for none
	Store                 *redis.Store      // nil for this node alone

	clock    plugin.Clock
	admitted *registry.Counter
	override atomic.Pointer[registry.RoomOverride]
	*state
}

// state is what outlives a reload.
type state struct {
	backend backend
	seats   atomic.Int64 // what the upstream can take
	pace    atomic.Int64 // the time from one number to the next; 0 if unknown

	mu       sync.Mutex
	capacity capacityEstimate
	progress progress

	errorLog throttle.Change
}

// Decision is what a visitor is told.
type Decision struct {
	Admitted  bool
	OnTrial   bool   // the seat is lost unless the cookie comes back soon
	OverShare bool   // the visitor got no place, because their address holds all that it may
	Cookie    []byte // to be set; nil if the one presented stands
	Position  uint64 // 0 before the draw, and for one who has no place
	Wait      time.Duration
	Refresh   time.Duration // when to ask again
	Opens     time.Time     // zero once the room is open
}

// Admit says where a visitor stands, and gives them a place if it can.
func (r *Room) Admit(visitor Visitor) Decision {
	now := r.clock.Now()
	for {
		keys := r.backend.signer()
		presented := keys.open(visitor.Cookie)
		v := visit{ticket: presented}
		v.network, v.client = keys.identify(visitor)
		if r.PerCookie == 0 {
			v.client = 0
		}
		p := r.params(presented.kind == noTicket || presented.kind == invited)
		s, err := r.admitTicket(now, p, keys, v)
		if errors.Is(err, errRekeyed) {
			continue
		}
		switch {
		case s.ticket.kind == invited:
			s.ticket.number = uint64(rand.Uint32())
		case s.ticket.kind == numbered && s.onTrial:
			s.ticket.stamp = uint64(now.Add(p.session).Unix())
		}
		d := r.decision(now, p, s)
		d.OverShare = s.ticket.kind == noTicket && !s.admitted && s.counts.waiting() < maxWaiting &&
			(r.Store == nil || r.Store.Healthy())
		if s.ticket != presented && s.ticket.kind != noTicket {
			d.Cookie = keys.seal(s.ticket)
			if s.admitted && presented.kind != provisional {
				r.admitted.Inc()
			}
		}
		return d
	}
}

// admitTicket turns a lot that has been drawn into its number.
func (r *Room) admitTicket(now time.Time, p params, keys *signer, v visit) (admission, error) {
	if v.kind != lottery {
		return r.backend.admit(now, p, keys, v)
	}
	counts := r.backend.lastCounts()
	if v.stamp >= counts.Draw && !now.Before(p.opens) {
		s, err := r.backend.admit(now, p, keys, observing)
		counts = s.counts
		if err != nil {
			return s, err
		}
	}
	switch {
	case v.stamp >= counts.Draw && (now.Before(p.opens) || counts.Lots > 0):
		return admission{ticket: v.ticket, counts: counts}, nil
	case v.stamp == counts.Draw-1 && v.number < counts.Drawn:
		v.ticket = ticket{kind: numbered, number: counts.Base + keys.shuffle(v.ticket, counts.Drawn)}
		v.drawn = true
	default:
		v.kind = invited // its draw is long past
	}
	return r.backend.admit(now, p, keys, v)
}

// Knows reports whether a cookie is one of this room's.
func (r *Room) Knows(cookie []byte) bool { return r.backend.signer().open(cookie).kind != noTicket }

// AdmitWithoutCookie is Admit for one who keeps no cookie. It takes no place, and passes while there is one to spare.
func (r *Room) AdmitWithoutCookie() Decision {
	now := r.clock.Now()
	p := r.params(true)
	counts := r.backend.lastCounts()
	return r.decision(now, p, admission{
		admitted: counts.waiting() == 0 && counts.inside < p.active && !now.Before(p.opens), counts: counts,
	})
}

func (r *Room) params(forNewcomer bool) params {
	const spare = 64 // seats beyond the count last seen, which other nodes may have raised
	override := r.override.Load()
	p := params{
		active: min(cmp.Or(override.Active, r.Active), MaxActive), session: r.Session, opens: r.Opens, store: r.Store,
		perAddress: r.PerAddress, perCookie: r.PerCookie,
	}
	switch {
	case override.Paused:
		p.active = 0
	case p.active == 0:
		// While nobody waits and the limiter has room, nobody need start to.
		p.active = int(r.seats.Load())
		if forNewcomer {
			counts := r.backend.lastCounts()
			if counts.waiting() == 0 && counts.inside >= p.active && hasFreePermit(r.Upstream.Status()) {
				p.active = min(counts.inside+spare, MaxActive)
			}
		}
	case r.Upstream != nil:
		p.active = min(p.active, int(r.seats.Load()))
	}
	return p
}

func (r *Room) decision(now time.Time, p params, s admission) Decision {
	d := Decision{Admitted: s.admitted, OnTrial: s.onTrial}
	if s.admitted {
		return d
	}
	ahead := s.counts.waiting()
	if s.ticket.kind == numbered {
		d.Position = max(s.ticket.number, s.counts.Front) - s.counts.Front + 1
		ahead = d.Position
	} else if s.ticket.kind == invited && !now.Before(p.opens) {
		ahead++
		d.Position = ahead // what coming back will bring
	}
	d.Wait = r.timeFor(ahead, p)
	if now.Before(p.opens) {
		d.Wait = p.opens.Sub(now)
		d.Opens = p.opens
	}
	// A seat is empty from the call until the next refresh, so the head of the line asks often.
	// Within the first roomful, all may be called at once.
	d.Refresh = min(max(d.Wait/4, time.Second), p.idleTimeout()/3, 20*time.Second)
	if d.Position > 0 && d.Position <= uint64(max(p.active, 10)) {
		d.Refresh = min(d.Refresh, 5*time.Second)
	}
	if s.ticket.kind == invited {
		d.Refresh = time.Second
	}
	return d
}

// timeFor goes by the pace of the line, and until that is known, by one session for each roomful.
func (r *Room) timeFor(numbers uint64, p params) time.Duration {
	pace := cmp.Or(time.Duration(r.pace.Load()), p.session/time.Duration(max(p.active, r.Active, 1)))
	return time.Duration(min(float64(pace)*float64(numbers), float64(7*24*time.Hour)))
}

// Status implements [registry.Room].
func (r *Room) Status(context.Context) (registry.RoomStatus, error) {
	p := r.params(false)
	counts := r.backend.lastCounts()
	status := registry.RoomStatus{
		Opens: r.Opens, Auto: r.Active == 0, Active: int64(p.active), Inside: int64(counts.inside),
		Waiting: int64(counts.waiting()), Admitted: r.admitted.Value(), Wait: r.timeFor(counts.waiting(), p),
	}
	if r.Store != nil {
		status.Store = r.Store.Name
		if !r.Store.Healthy() {
			return status, redis.ErrUnavailable
		}
	}
	return status, nil
}

// Override implements [registry.Room].
func (r *Room) Override(override registry.RoomOverride) { r.override.Store(&override) }
