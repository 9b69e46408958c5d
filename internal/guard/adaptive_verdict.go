package guard

import (
	"math"
	"time"
)

const (
	// How much the unloaded level is expected to move between readings at rest, and between checks.
	restingDrift = 0.003
	checkDrift   = 0.06

	vagueVariance = 0.16 * 0.16

	// commonStep is the most that a common check raises the unloaded level. Some nodes may have missed it.
	commonStep = 0.5
	// stuckLasts is in mean latencies.
	stuckLasts = 12
)

// decide compares the lower side of the check with the unloaded level, unless it needs more calls.
func (a *adaptiveLimit) decide(now time.Duration) {
	c, t := a.check, a.check.trial()
	off, chance := t.low.level-a.unloaded.level, math.Sqrt(t.low.variance+a.unloaded.variance)
	higher, lower, widened := off > 0.06+1.5*chance, off < -0.06-2.2*chance, c.resume < a.aim
	if c.kind == promptCheck && (higher || widened && off > 0) && t.unclear() && c.after.calls < checkMost && a.width > a.least {
		return
	}
	a.check = check{}
	a.sampler.cut()
	if c.kind == commonCheck && off < -0.06-1.5*chance {
		a.credit.refute(now)
	}
	if c.kind == commonCheck && t.rise()+t.doubt()/2 < 0.6*t.span() {
		a.routine.best = t.low.level
	}
	switch {
	case lower:
		a.foundLower(now, c)
	case higher:
		a.foundHigher(now, c)
	default:
		a.routine.proven = off > -0.06-chance && a.unloaded.variance < vagueVariance
		a.foundSame(now, c)
	}
}

// vague reports whether the unloaded level is from so few calls that c may raise it without more ado.
func (a *adaptiveLimit) vague(now time.Duration, c check) bool {
	return a.unloaded.variance > vagueVariance && (c.kind == commonCheck || now >= a.credit.barredUntil)
}

// foundLower goes on narrowing for as long as latency follows.
func (a *adaptiveLimit) foundLower(now time.Duration, c check) {
	t := c.trial()
	if a.believe(t.low); !a.setback.active {
		a.setback = setback{} // its knee went by the wrong level
	}
	if t.steep() && a.width > a.least {
		a.checkBelow(now, t.low)
	} else {
		a.conclude(now, c)
	}
}

func (a *adaptiveLimit) foundSame(now time.Duration, c check) {
	t := c.trial()
	// Beside other nodes, latency falls only a little in a check of one's own, and that must not raise the level.
	off := t.low.level - a.unloaded.level
	if off < 0 || a.vague(now, c) || c.kind == commonCheck && (t.rise() > off || a.hold.stuck > 0) {
		a.unloaded.blend(t.low.estimate, checkDrift)
	}
	if c.kind == commonCheck && a.routine.proven {
		a.credit.withheld = false
	}
	if c.kind == promptCheck {
		a.conclude(now, c)
	} else {
		a.floor, a.hold.stuck = a.aim*floorShare, 0
	}
}

// foundHigher tells a loss of capacity from slower work.
func (a *adaptiveLimit) foundHigher(now time.Duration, c check) {
	t := c.trial()
	off := t.low.level - a.unloaded.level
	switch {
	case a.vague(now, c) && (off < 1 || !t.steep() && now >= a.credit.barredUntil):
		a.credit.spend(now, a.unloaded.level)
		a.unloaded.blend(t.low.estimate, off/2)
	case t.steep():
		a.shrink(now, t)
		return
	case t.spoilt(), c.kind != promptCheck && off > a.margin()+commonStep && a.hold.stuck == 0:
		a.resize(c.resume) // a prompt check will follow
		return
	case a.credit.spend(now, a.unloaded.level):
		a.believe(t.low)
	case c.kind == commonCheck:
		t.low.level = min(t.low.level, a.unloaded.level+commonStep)
		a.believe(t.low)
	default:
		if a.resize(c.resume); c.kind == promptCheck {
			a.since, a.hold.stuck = now, now+stuckLasts*a.traffic.mean
		}
		return
	}
	a.conclude(now, c)
}

// believe takes r for the unloaded level. It errs upwards, since too narrow a gate learns slowly.
func (a *adaptiveLimit) believe(r reading) {
	a.unloaded = estimate{r.level + 0.7*math.Sqrt(r.variance), r.variance}
	a.routine.proven = false
}

// conclude ends a check whose lower side was unloaded. The knee is between the sides, or past both.
func (a *adaptiveLimit) conclude(now time.Duration, c check) {
	t := c.trial()
	if a.resize(c.resume); a.queued(t.high) < 0.5 {
		a.leap(t.high)
		a.since = now
		return
	}
	a.settle(now, max(a.ideal(t.high), t.low.found*a.headroom()))
	a.floor = min(a.floor, 1.15*t.low.found)
}

// shrink follows a loss of capacity: both sides of t were queued.
func (a *adaptiveLimit) shrink(now time.Duration, t trial) {
	over, slope, s := t.low.level-a.unloaded.level, a.noise.slope(), &a.setback
	if over > setbackMargin {
		s.thrashes = t.rise() > 1.2*slope*t.span()
	}
	s.active = now < s.until && t.low.found*math.Exp(-over/slope) < 0.55*s.former
	a.traffic.rests = 0
	if over < a.margin()+excessLevel/2 || a.width == a.least {
		a.settle(now, a.ideal(t.low))
		return
	}
	// The work may have become slower too, so each step down is another check.
	a.resize(t.low.found)
	a.checkBelow(now, t.low)
	a.resize(min(a.aim, max(a.ideal(t.low), t.low.found*0.4)))
}
