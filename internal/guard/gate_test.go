package guard

import (
	"testing"
	"testing/synctest"
	"time"
)

type gateTestClock struct{}

func (gateTestClock) Now() time.Time { return time.Now() }

func (gateTestClock) AfterFunc(d time.Duration, f func()) func() bool {
	return time.AfterFunc(d, f).Stop
}

func TestGateWaitEndsOnTime(t *testing.T) {
	for held, want := range map[time.Duration]GateVerdict{time.Minute - 1: GateAdmitted, time.Minute + 1: GateRefused} {
		synctest.Test(t, func(t *testing.T) {
			g := NewGate(gateTestClock{}, FixedGate(1, 1, time.Minute))
			first, _ := g.Enter(time.Now(), PriorityNormal)
			time.AfterFunc(held, func() { first.Release(time.Now(), GateSuccess) })
			if _, got := g.Wait(t.Context(), PriorityNormal, 0); got != want {
				t.Errorf("behind a call of %v: verdict %d, want %d", held, got, want)
			}
		})
	}
}
