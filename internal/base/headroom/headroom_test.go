package headroom

import (
	"testing"

	"github.com/edge/edge/internal/base/priority"
)

func gaugeOf(now *Reading) *Gauge { return New(func() Reading { return *now }) }

// fill admits requests of one byte until one is refused.
func fill(g *Gauge, level priority.Level) (admitted []*Reservation) {
	for r := new(Reservation); g.Admit(r, level, 1); r = new(Reservation) {
		admitted = append(admitted, r)
	}
	return admitted
}

func TestABurstIsStoppedBetweenTwoReadings(t *testing.T) {
	g := gaugeOf(&Reading{Allowed: 1000, Held: 500, Needed: 500})
	var all []*Reservation
	for level := priority.Crawler; level < priority.Critical; level++ {
		admitted := fill(g, level)
		if len(admitted) == 0 {
			t.Errorf("the lower priorities left nothing for %v", level)
		}
		all = append(all, admitted...)
	}
	if len(all) > 250 || g.Refused() != 4 {
		t.Errorf("%d bytes were admitted, with %d refusals", len(all), g.Refused())
	}
	if !g.Admit(new(Reservation), priority.Critical, 0) {
		t.Error("a critical request was refused")
	}
	for _, r := range all {
		r.Release()
		r.Release()
	}
	if g.Reserved() != 0 || g.pastLine.Load() != 0 {
		t.Errorf("%d and %d bytes stay reserved", g.Reserved(), g.pastLine.Load())
	}
}

func TestAReservationCountsUntilACollectionHasSeenIt(t *testing.T) {
	g := gaugeOf(&Reading{Allowed: 1000, Held: 500, Needed: 300})
	var r Reservation
	g.Admit(&r, priority.Normal, 200)
	g.Hold(&r, 7)
	if !g.Uncertain() {
		t.Error("no collection is asked for")
	}
	for _, want := range []int64{207, 7, 7} {
		g.Collected()
		if g.Reserved() != want {
			t.Errorf("%d bytes are reserved, not %d", g.Reserved(), want)
		}
	}
	r.Release()
	if g.Reserved() != 0 || g.Uncertain() {
		t.Errorf("%d bytes stay reserved", g.Reserved())
	}
}

func TestWhoIsAdmitted(t *testing.T) {
	for name, c := range map[string]struct {
		now      Reading
		normal   int
		critical bool
	}{
		"garbage sheds nothing":              {Reading{1000, 850, 100, 0, false}, 580, true},
		"zones leave room for some requests": {Reading{1000, 880, 820, 0, false}, 80, true},
		"requests take more than they say":   {Reading{1000, 850, 400, 400, false}, 92, true},
		"the collector is behind":            {Reading{1000, 930, 100, 0, false}, 10, true},
		"nothing is left":                    {Reading{1000, 990, 900, 0, false}, 0, false},
	} {
		g := gaugeOf(&c.now)
		normal := len(fill(g, priority.Normal))
		if critical := g.Admit(new(Reservation), priority.Critical, 1); normal != c.normal || critical != c.critical {
			t.Errorf("%s: %d normal requests, and a critical one: %v", name, normal, critical)
		}
	}
}

func TestRequestsTakeReadings(t *testing.T) {
	now := Reading{Allowed: 1000}
	g := gaugeOf(&now)
	now.Held = 500
	for range 100 * readEvery {
		g.Sample()
	}
	if !g.Short() {
		t.Error("the gauge has not noticed")
	}
}
