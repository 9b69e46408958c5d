package redislimit

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/storage/statedb"
)

// Knowledge is how far a node has seen a total's index get. The times are Redis's, in microseconds.
type Knowledge struct {
	Node   string `json:"node"`
	Epoch  int64  `json:"epoch"`
	Latest int64  `json:"latest"` // the stamp of the last sale by any node; 0 if there was none

	own int64 // that of this process's last
}

// Witness keeps a node's [Knowledge] of one total through reloads and restarts.
//
// It has a small file of its own and no table, so that nodes which count only in Redis need no lock on state_path.
type Witness struct {
	disk *statedb.Store // nil for one that is only in memory
	file string
	host string // by which an operator finds the node

	mu      sync.Mutex
	known   Knowledge
	loaded  bool
	onError func(error)

	saving sync.Mutex
	saved  Knowledge
	// hasSavedSales says that the file has some sale, by which a store that comes back empty is found out.
	hasSavedSales atomic.Bool
}

// NewWitness returns one that knows nothing until Load.
func NewWitness(zone string, disk *statedb.Store) *Witness {
	host, _ := os.Hostname()
	return &Witness{
		disk: disk, file: fmt.Sprintf("total-%x.json", durable.DigestOf([]byte(zone))),
		known: Knowledge{Node: rand.Text()}, host: host,
	}
}

// Load reads the file, the first time that it is called. onError is told when the file cannot be written.
func (w *Witness) Load(onError func(error)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.onError = onError
	if w.loaded {
		return nil
	}
	text, err := w.disk.ReadFile(w.file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case json.Unmarshal(text, &w.known) != nil:
		return fmt.Errorf("%s under state_path is damaged; remove it, once you are sure that the store has its counts",
			w.file)
	}
	w.loaded = true
	w.hasSavedSales.Store(w.known.Latest != 0)
	return nil
}

// Knowledge returns what is known now.
func (w *Witness) Knowledge() Knowledge {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.known
}

// HasSales reports whether the store has counts that an idle time, if there is one, has not ended.
func (w *Witness) HasSales(now time.Time, idle time.Duration) bool {
	latest := w.Knowledge().Latest
	return latest != 0 && (idle == 0 || now.Sub(time.UnixMicro(latest)) < idle)
}

// Forget is for a total that has left its store.
func (w *Witness) Forget() {
	w.mu.Lock()
	w.known = Knowledge{Node: w.known.Node}
	w.mu.Unlock()
	w.Save()
}

func (w *Witness) learn(x *transaction) {
	w.mu.Lock()
	k := &w.known
	isKept := x.state == doubted && k.Latest != 0 // for when the data is back
	if x.epoch != k.Epoch && !isKept && (x.epoch > k.Epoch || k.Epoch == x.known.Epoch) {
		*k = Knowledge{Node: k.Node, Epoch: x.epoch}
	}
	if x.epoch == k.Epoch {
		k.Latest = max(k.Latest, x.latest)
	}
	if x.epoch == k.Epoch && x.changed == raised {
		k.own = max(k.own, x.latest)
	}
	w.mu.Unlock()
	// That there are sales is on disk before the first goes on. How many can wait.
	if x.epoch != x.known.Epoch || !w.hasSavedSales.Load() {
		w.Save()
	}
}

// wouldForget reports whether a restart would leave the node knowing of no sale.
func (w *Witness) wouldForget() bool { return w.disk != nil && !w.hasSavedSales.Load() }

// Save writes what is known, if that has changed.
func (w *Witness) Save() {
	w.saving.Lock()
	defer w.saving.Unlock()
	w.mu.Lock()
	known := w.known
	onError := w.onError
	w.mu.Unlock()
	if w.disk == nil || known == w.saved {
		return
	}
	text, _ := json.Marshal(known)
	if err := w.disk.WriteFile(w.file, text); err != nil {
		onError(err)
		return
	}
	w.saved = known
	w.hasSavedSales.Store(known.Latest != 0)
}
