package shdict

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestStaysWithinItsSizeAndNeverGivesAnOldValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	d := New(16 << 10)
	now := time.Unix(0, 0)
	latest := map[string]string{}
	for step := range 50000 {
		now = now.Add(time.Millisecond)
		key := strconv.Itoa(random.IntN(60))
		value := Value{Kind: String, Text: strconv.Itoa(step) + strings.Repeat("x", random.IntN(600))}
		switch random.IntN(5) {
		case 0, 1:
			if _, err := d.Store(key, Item{Value: value}, time.Duration(random.IntN(3))*50*time.Millisecond,
				Mode(random.IntN(2))*Safe, now); err == nil {
				latest[key] = value.Text
			}
		case 2:
			_, _ = d.Push(key, Left, value, now)
		case 3:
			_, _ = d.Pop(key, Right, now)
		case 4:
			if item, _ := d.Get(key, now); item.Kind == String && item.Text != latest[key] {
				t.Fatalf("step %d: %s has an old value", step, key)
			}
		}
		var sum int64
		for _, e := range d.entries {
			sum += e.cost
		}
		if sum+d.free != usable(d.capacity) || d.free < 0 {
			t.Fatalf("step %d: the entries cost %d, and %d is free", step, sum, d.free)
		}
	}
}
