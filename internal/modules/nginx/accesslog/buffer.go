package accesslog

import (
	"cmp"
	"io"
	"sync"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// defaultFlush is the flush time where none is given, so that a rotated log is not left short for long.
const defaultFlush = 5 * time.Second

// buffer gathers whole lines into fewer writes.
type buffer struct {
	config plugin.Config
	out    io.Writer
	size   int
	hold   time.Duration

	mu        sync.Mutex
	lines     []byte
	stopTimer func() bool // nil while lines is empty
}

func newBuffer(c plugin.Config, out io.Writer, size int64, hold time.Duration) *buffer {
	b := &buffer{config: c, out: out, size: int(size), hold: cmp.Or(hold, defaultFlush)}
	c.(modapi.Config).OnReopen(b.flush)
	c.OnStop(b.flush)
	return b
}

func (b *buffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, line...)
	if len(b.lines) >= b.size {
		return len(line), b.empty()
	}
	if b.stopTimer == nil {
		b.stopTimer = b.config.Clock().AfterFunc(b.hold, b.flush)
	}
	return len(line), nil
}

func (b *buffer) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.empty(); err != nil {
		b.config.Logf(plugin.Alert, "writing the access log: %v", err)
	}
}

func (b *buffer) empty() (err error) {
	if b.stopTimer != nil {
		b.stopTimer()
	}
	if len(b.lines) > 0 {
		_, err = b.out.Write(b.lines)
	}
	b.lines = b.lines[:0]
	b.stopTimer = nil
	return err
}
