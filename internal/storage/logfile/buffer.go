package logfile

import (
	"io"
	"sync"
	"time"
)

// Buffer holds whole lines back, to write them together. Any goroutine may use it once its fields are set.
type Buffer struct {
	Out   io.Writer
	Size  int           // at which it is flushed
	Delay time.Duration // the longest that a line is held
	// AfterFunc is a clock's, such as [plugin.Clock.AfterFunc].
	AfterFunc func(time.Duration, func()) (stop func() bool)

	mu        sync.Mutex
	lines     []byte
	stopTimer func() bool // nil while lines is empty
}

// Write never fails: a log reports what it loses.
func (b *Buffer) Write(lines []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, lines...)
	if len(b.lines) >= b.Size {
		b.writeOut()
	} else if b.stopTimer == nil {
		b.stopTimer = b.AfterFunc(b.Delay, b.Flush)
	}
	return len(lines), nil
}

// Flush writes out what is held.
func (b *Buffer) Flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writeOut()
}

func (b *Buffer) writeOut() {
	if b.stopTimer != nil {
		b.stopTimer()
		b.stopTimer = nil
	}
	if len(b.lines) > 0 {
		_, _ = b.Out.Write(b.lines)
		b.lines = b.lines[:0]
	}
}
