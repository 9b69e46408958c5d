package durable

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/storage/statedb"
)

func open(t *testing.T) *Counter {
	b := NewCounter("z", statedb.New(t.TempDir()), time.Now())
	b.Configure(8<<10, 0, 0)
	t.Cleanup(func() { _ = b.Disk.Close() })
	if err := b.Disk.Open(); err != nil {
		t.Fatal(err)
	}
	return b
}

// Later releases must read what this one has stored.
func TestTheRecordsKeepTheirLayout(t *testing.T) {
	b := open(t)
	b.Keep(b.Take(bucket.Request{Key: []byte("key"), Value: []byte("ann"), Cost: 1, Max: 9}).Receipt)
	claim := b.Claim(b.Take(bucket.Request{Key: []byte("key"), Cost: 3, Max: 9}).Receipt)
	var got []string
	err := b.Disk.View("total z", func(table statedb.Table) error {
		for key, value := range table.Prefixed(nil) {
			got = append(got, fmt.Sprintf("%x %x", key, value))
		}
		return nil
	})
	const key, ann = "2c70e12b7a0646f92279f427c7b38e73", "49915e0d7d4b402e3017d010bc1c0e83"
	want := []string{
		key + " 0000000000000003", fmt.Sprintf("%s%032x%x 0000000000000003", key, 0, claim.ID),
		key + ann + " 0000000000000001",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAChargeThatCannotBeWrittenIsRefusedAndCostsNothing(t *testing.T) {
	b := open(t)
	all := bucket.Request{Cost: 5, Max: 5}
	_ = b.Disk.Close()
	if g := b.Take(all); g.OK || g.Extra == nil {
		t.Errorf("without a disk: %+v", g)
	}
	if err := b.Disk.Open(); err != nil || !b.Take(all).OK {
		t.Errorf("the stock has not come back: %v", err)
	}
}
