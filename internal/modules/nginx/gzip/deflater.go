package gzip

import (
	"bytes"
	"runtime"
	"sync"

	"github.com/klauspost/compress/flate"
)

// deflater is the state of compression, about a megabyte. A response borrows one for each block, and
// never holds it while it waits for its client or its upstream.
type deflater struct {
	stream *flate.Writer
	out    *bytes.Buffer
	// It stands at this offset in that writer's body, and so can go on from there.
	last   *writer
	offset int
}

// deflaters holds idle ones by level.
var deflaters [flate.BestCompression + 1]sync.Pool

// deflating bounds those in use. A goroutine can be descheduled while it has one.
var deflating = make(chan struct{}, 2*runtime.GOMAXPROCS(0))

func (d *deflater) Write(p []byte) (int, error) { return d.out.Write(p) }

// deflate appends the writer's pending bytes to out, compressed and ending on a whole byte.
func (w *writer) deflate(out *bytes.Buffer, final bool) {
	deflating <- struct{}{}
	defer func() { <-deflating }()
	d, _ := deflaters[w.level].Get().(*deflater)
	if d == nil {
		d = new(deflater)
		d.stream, _ = flate.NewWriter(d, w.level) // the level was checked at load
	}
	d.out = out
	if d.last != w || d.offset != w.size.before {
		d.stream.ResetDict(d, w.window[:w.history])
	}
	pending := w.window[w.history:w.filled]
	w.size.before += len(pending)
	_, _ = d.stream.Write(pending) // a bytes.Buffer does not fail
	if final {
		_ = d.stream.Close()
		d.last = nil
	} else {
		_ = d.stream.Flush()
		d.last = w
		d.offset = w.size.before
	}
	d.out = nil
	deflaters[w.level].Put(d)
}
