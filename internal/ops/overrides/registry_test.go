package overrides_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/internal/testkit/edgetest"
)

// start returns what gives the registry of a running server.
func start(w *edgetest.World) func() *overrides.Registry {
	loaded := w.Loaded()
	w.Start("", w.Admin())
	return func() *overrides.Registry { return overrides.Of(loaded()) }
}

func TestNodesAgreeWhateverTheOrderOfExchanges(t *testing.T) {
	for seed := range uint64(3) {
		edgetest.Run(t, func(w *edgetest.World) {
			random := rand.New(rand.NewPCG(seed, 0))
			shared := map[string]string{}
			boards := []*overrides.Registry{start(w)(), start(edgetest.New(w.TB))(), start(edgetest.New(w.TB))()}
			exchange := func(b *overrides.Registry) {
				missing, _ := b.Merge(shared)
				maps.Copy(shared, missing)
			}
			latest := map[string]overrides.Override{}
			for range 100 {
				time.Sleep(time.Second)
				b := boards[random.IntN(3)]
				switch random.IntN(10) {
				case 0:
					clear(shared) // Redis loses its data
				case 1, 2, 3:
					exchange(b)
				default:
					o := overrides.Override{
						Subject: overrides.Subject{Kind: "test", Name: fmt.Sprint(random.IntN(8))},
						Value:   []string{"on", "off", overrides.Auto}[random.IntN(3)], User: "ops",
					}
					if o.Value != overrides.Auto && random.IntN(2) == 0 {
						o.Until = time.Now().Add(time.Duration(1+random.IntN(30)) * time.Second)
					}
					_, err := b.Apply(o)
					w.Must(err)
					latest[o.Name] = o
				}
			}
			want := map[string]string{}
			for name, o := range latest {
				if o.Value != overrides.Auto && (o.Until.IsZero() || o.Until.After(time.Now())) {
					want[name] = o.Value
				}
			}
			for i := range 2 * len(boards) {
				exchange(boards[i%3])
			}
			for _, b := range boards {
				got := map[string]string{}
				for _, o := range b.Overrides("test") {
					got[o.Name] = o.Value
				}
				if !maps.Equal(got, want) {
					t.Errorf("seed %d: got %v, want %v", seed, got, want)
				}
			}
		})
	}
}

func TestBounds(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		current := start(w)
		forKey := func(key int) overrides.Override {
			return overrides.Override{
				Subject: overrides.Subject{Kind: "test", Name: "zone", Key: fmt.Sprint(key)}, Value: "5", User: "root",
			}
		}
		var list []overrides.Override
		for key := range 10_000 {
			list = append(list, forKey(key))
		}
		_, err := current().Apply(list...)
		w.Must(err)
		if _, err := current().Apply(forKey(0), forKey(-1)); !errors.Is(err, overrides.ErrFull) {
			t.Errorf("one key too many gave %v", err)
		}
		for range overrides.AuditLength + 10 {
			current().Record(overrides.AuditEntry{
				Subject: overrides.Subject{Kind: "switch", Name: "flapping"}, Change: "on",
			})
		}
		byUser := map[string]int{}
		for _, e := range current().AuditLog(1 << 20) {
			byUser[e.User]++
		}
		if byUser["root"] != overrides.AuditLength || byUser[""] != overrides.AuditLength {
			t.Errorf("the trail has %v", byUser)
		}
	})
}

// The records are those of the first release, and must stay readable.
func TestStoredFormat(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Write("state/.keep", "")
		disk := statedb.New(w.Path("state"))
		w.Must(disk.Open())
		const subject = `"kind":"switch","name":"calm","user":"ops","reason":"drill",` +
			`"time":"2025-11-10T00:00:00Z","until":"2025-11-12T00:00:00Z"`
		w.Must(disk.Update("board 1", func(table statedb.Table) error {
			return errors.Join(
				table.Put([]byte(`o["switch","calm","",""]`), []byte(`{`+subject+`,"value":"on"}`)),
				table.Put([]byte(`eABC`), []byte(`{`+subject+`,"id":"ABC","node":"a","change":"on"}`)))
		}).Wait())
		w.Must(disk.Close())
		w.Start("switch calm;", w.Admin())
		w.API("guest", "GET switches", "").
			Has(`"on":true`, `"until":"2025-11-12T00:00:00Z","user":"ops","reason":"drill"`)
		w.API("guest", "GET audit", "").Has(`"id":"ABC"`, `"node":"a"`, `"change":"on"`)
	})
}
