package usage

import (
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"
	"time"

	"github.com/edge/edge/internal/base/headroom"
	"github.com/edge/edge/internal/base/priority"
)

const mb = 1 << 20

func TestTheTightestCeilingIsTheAllowance(t *testing.T) {
	none := math.Inf(1)
	f := footprint{resident: 30 * mb, data: 100 * mb, size: 1300 * mb}
	h := heap{mapped: 40 * mb, held: 20 * mb}
	for _, c := range []struct {
		ceilings ceilings
		want     allowance
	}{
		{ceilings{512 * mb, none, none}, allowance{"the cgroup or the machine", 502 * mb, 0, false}},
		{ceilings{512 * mb, 4096 * mb, 8192 * mb}, allowance{"the cgroup or the machine", 502 * mb, 0, false}},
		{ceilings{8192 * mb, 512 * mb, none}, allowance{"RLIMIT_DATA", 388 * mb, 0, false}},
		{ceilings{8192 * mb, 1024 * mb, 1776 * mb}, allowance{"RLIMIT_AS", 388 * mb, 0, false}},
		{ceilings{8192 * mb, none, 1300 * mb}, allowance{"RLIMIT_AS", leastAllowance, 0, false}},
	} {
		if got := new(allowanceFinder).find(c.ceilings, f, h); got != c.want {
			t.Errorf("%v: got %v, want %v", c.ceilings, got, c.want)
		}
	}
}

func TestTheAllowanceDoesNotFallAsTheHeapReservesAddresses(t *testing.T) {
	var finder allowanceFinder
	var last int64
	for mapped := int64(20 * mb); mapped < 300*mb; mapped += 4 * mb {
		reserved := (mapped/mappingStep + 1) * mappingStep
		f := footprint{resident: float64(mapped), data: float64(mapped + 50*mb), size: float64(reserved + 1200*mb)}
		found := finder.find(ceilings{math.Inf(1), math.Inf(1), 2000 * mb}, f, heap{mapped: mapped, held: mapped})
		if found.source != "RLIMIT_AS" || found.bytes < last || found.bytes > 800*mb-mappingStep {
			t.Fatalf("with %d MB of heap, the allowance went from %d to %v", mapped/mb, last, found)
		}
		last = found.bytes
	}
}

func TestTheCollectorAlwaysHasRoom(t *testing.T) {
	// A zone of 2 GB that is hardly used yet, and a cache outside the heap.
	for _, h := range []heap{{held: 2048 * mb, garbage: 10 * mb}, {held: 40 * mb, garbage: 10 * mb}} {
		for _, resident := range []float64{100 * mb, 500 * mb} {
			a := new(allowanceFinder).find(ceilings{resident: 512 * mb}, footprint{resident: resident}, h)
			now := a.reading(h)
			room := a.collectorLimit(now.Needed) - (h.held - h.garbage)
			if now.Allowed-now.Held != 512*mb-int64(resident) || room < 5*mb {
				t.Errorf("%v, %v resident: %v, and %d bytes for garbage", h, resident, now, room)
			}
		}
	}
}

func TestAFullCacheLeavesRoomForRequests(t *testing.T) {
	h := heap{held: 50 * mb}
	found := new(allowanceFinder).find(ceilings{resident: 512 * mb}, footprint{resident: (256 + 60) * mb}, h)
	gauge := headroom.New(func() headroom.Reading { return found.reading(h) })
	for range 150 { // slow downloads
		gauge.Admit(new(headroom.Reservation), priority.High, 384<<10)
	}
	if !gauge.Admit(new(headroom.Reservation), priority.Normal, 96<<10) {
		t.Errorf("a request is refused at %+v", gauge.Reading())
	}
}

func TestOthersInTheGroupLeaveLess(t *testing.T) {
	for stat, want := range map[string]groupMemory{
		"anon 100\nfile 700\nsock 50\nshmem 20\nslab_unreclaimable 5\n": {825, 50, true},
		"rss 1\ncache 700\ntotal_rss 300\ntotal_shmem 20\n":             {680, 0, false},
	} {
		dir := t.TempDir()
		for name, text := range map[string]string{"memory.stat": stat, "memory.max": "1000"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		q := quota{bytes: math.Inf(1)}
		q.tighten(dir)
		if got := q.tightestGroup(); got != want {
			t.Errorf("%q leaves %v, not %v", stat, got, want)
		}
	}
}

func TestWhoseCollectorIsSet(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	for _, c := range []struct {
		own      bool
		variable string
		want     bool
	}{{true, "", true}, {true, "off", false}, {false, "", false}} {
		t.Setenv("GOMEMLIMIT", c.variable)
		w := WatchMemory(c.own)
		limit := debug.SetMemoryLimit(-1)
		w.Stop()
		if (limit < w.Gauge.Reading().Allowed) != c.want || debug.SetMemoryLimit(-1) != math.MaxInt64 {
			t.Errorf("%+v: the limit was %d, of %+v", c, limit, w.Gauge.Reading())
		}
	}
}

func TestAQuietProcessCollectsForItsReservations(t *testing.T) {
	w := &MemoryWatch{heap: newHeapReader(), stop: make(chan struct{})}
	close(w.stop)
	w.Gauge = headroom.New(func() headroom.Reading { return headroom.Reading{Allowed: 1000} })
	w.Gauge.Admit(new(headroom.Reservation), priority.Normal, 500)
	now := time.Now()
	for range 4 {
		now = now.Add(collectPause)
		w.followCollector(now)
		w.running.Wait()
	}
	if reserved := w.Gauge.Reserved(); reserved != 0 {
		t.Errorf("%d bytes stay reserved", reserved)
	}
}
