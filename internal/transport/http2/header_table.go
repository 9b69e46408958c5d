package http2

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2/hpack"
)

const (
	// packAfter is how long a connection is idle before its table is packed.
	packAfter = time.Second
	// entryOverhead is what HPACK counts for an entry, beside its name and value.
	entryOverhead = 32
)

// headerTable is the HPACK table of a client's requests. A decoder also has maps that only an encoder needs, and takes
// about three times the table's size. So an idle connection keeps only a header block that would fill the table again.
type headerTable struct {
	mu      sync.Mutex     // the reader decodes, and the timer packs
	decoder *hpack.Decoder // nil while it is packed
	packed  []byte
}

// anyField is a whole header block: ":method: GET".
var anyField = []byte{0x82}

// decode calls emit for each field of a whole block.
func (t *headerTable) decode(block []byte, emit func(hpack.HeaderField)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.decoder == nil {
		// If the client has made its table smaller, this one only keeps some old entries to which it cannot refer.
		t.decoder = hpack.NewDecoder(headerTableSize, nil)
		_ = t.feed(t.packed, nil) // pack has made it
		t.packed = nil
	}
	err := t.feed(block, emit)
	// The decoder points at what it last read, and would keep a whole input alive.
	_ = t.feed(anyField, nil)
	return err
}

func (t *headerTable) feed(block []byte, emit func(hpack.HeaderField)) error {
	t.decoder.SetEmitFunc(emit)
	t.decoder.SetEmitEnabled(emit != nil)
	_, err := t.decoder.Write(block)
	return cmp.Or(err, t.decoder.Close())
}

func (t *headerTable) pack() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.decoder == nil {
		return
	}
	var block []byte
	for _, f := range slices.Backward(t.entries()) {
		block = appendString(append(block, addedToTable), []byte(f.Name))
		block = appendString(block, []byte(f.Value))
	}
	t.packed = bytes.Clone(block)
	t.decoder = nil
}

// entries lists the newest first. A decoder shows them only by decoding references, which fail past the oldest.
func (t *headerTable) entries() (all []hpack.HeaderField) {
	collect := func(f hpack.HeaderField) { all = append(all, f) }
	var references []byte
	for index := range headerTableSize/entryOverhead + 1 {
		references = appendInteger(references, indexed, 7, staticEntries+1+index)
	}
	_ = t.feed(references, collect)
	return all
}

// packTime is zero if the table is in use, or is packed already.
func (c *Conn) packTime() time.Time {
	if !c.tableUsed || len(c.streams) > 0 || c.stage != serving {
		return time.Time{}
	}
	return c.idleSince.Add(packAfter)
}

func (c *Conn) packIfDue(now time.Time) {
	if at := c.packTime(); !at.IsZero() && !at.After(now) {
		c.table.pack()
		c.tableUsed = false
	}
}
