package descriptors

import (
	"testing"

	"github.com/edge/edge/internal/base/priority"
)

func TestWhoGivesWayFirst(t *testing.T) {
	for _, limit := range []int{64, 256, 1024, 20_000, 1 << 20} {
		var open int
		g := New(func() (int, int) { return open, limit })
		admits := func(level priority.Level) func() bool { return func() bool { return g.MayAdmit(level) } }
		steps := []func() bool{
			func() bool { return !g.Short() },
			admits(priority.Crawler), admits(priority.Low), admits(priority.Normal), admits(priority.High),
			func() bool { return g.MayCall(priority.High) },
			g.MayAccept,
		}
		open = limit * 3 / 4
		g.Recount()
		for i, allowed := range steps {
			if !allowed() {
				t.Fatalf("under a limit of %d, step %d is refused at %d, with the one before it", limit, i, open)
			}
			for allowed() {
				open++
				g.Recount()
			}
		}
		if open >= limit || !g.MayAdmit(priority.Critical) || !g.MayCall(priority.Critical) {
			t.Errorf("under a limit of %d, nothing is kept for critical requests", limit)
		}
		open -= g.Excess()
		g.Recount()
		if g.Short() || g.Excess() != 0 {
			t.Errorf("under a limit of %d, closing the excess did not end the shortage", limit)
		}
	}
}

func TestAHighNumberShowsWhatNobodyCounted(t *testing.T) {
	g := New(func() (int, int) { return 10, 256 })
	SocketOpened(10)
	defer SocketClosed()
	if g.Short() {
		t.Error("it is short with 11 open")
	}
	Opened(200)
	Opened(12)
	if !g.Short() {
		t.Error("it is not short with 201 open")
	}
	g.Recount()
	if g.Short() {
		t.Error("it is still short after they were closed")
	}
}
