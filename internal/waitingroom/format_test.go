package waitingroom

import (
	"errors"
	"testing"
	"time"

	"github.com/edge/edge/internal/storage/statedb"
)

func TestFormatOneOpens(t *testing.T) {
	disk := statedb.New(t.TempDir())
	if err := disk.Open(); err != nil {
		t.Fatal(err)
	}
	defer disk.Close()
	written := disk.Update("room sale", func(table statedb.Table) error {
		return errors.Join(table.Put([]byte("seat\x00\x00\x00\x00\x00\x00\x00\x04"), []byte{}),
			table.Put([]byte("room"),
				[]byte(`{"format":1,"key":"key","used":2000000000,`+
					`"front":5,"next":8,"lots":1,"draw":2,"base":3,"drawn":4}`)))
	})
	h := newDiskBackend(disk, "sale")
	if err := errors.Join(written.Wait(), h.load(time.Unix(2e9, 0), time.Minute)); err != nil {
		t.Fatal(err)
	}
	got := h.lastCounts()
	if got != (counters{Front: 5, Next: 8, Lots: 1, Draw: 2, Base: 3, Drawn: 4}) || h.keys.key != "key" ||
		!h.line.seats.has(4) {
		t.Errorf("it was read as %+v", got)
	}
}
