package throttle

import (
	"testing"
	"time"
)

func TestInterval(t *testing.T) {
	start := time.Unix(1_800_000_000, 0)
	var interval Interval
	for _, step := range []struct {
		at   time.Duration
		want bool
	}{
		{0, true},
		{0, false},
		{time.Minute - 1, false},
		{time.Minute, true},
		{time.Minute - time.Second, false}, // callers read the clock before they take the lock
		{-time.Hour, true},
		{-time.Hour + time.Second, false},
	} {
		if got := interval.Allow(start.Add(step.at), time.Minute); got != step.want {
			t.Errorf("at %v: got %v, want %v", step.at, got, step.want)
		}
	}
}

func TestChange(t *testing.T) {
	var change Change
	if change.Clear() {
		t.Error("it starts as failing")
	}
	if !change.Allow("refused") || change.Allow("refused") {
		t.Error("a cause is not allowed exactly once")
	}
	if !change.Allow("timeout") {
		t.Error("another cause is not allowed")
	}
	if !change.Clear() || change.Clear() {
		t.Error("a recovery is not reported exactly once")
	}
	if !change.Allow("timeout") {
		t.Error("a cause that returns after a recovery is not allowed")
	}
}
