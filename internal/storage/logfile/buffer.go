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
	// OnError gets the error of a Flush, for which no writer waits. It must not use the buffer.
	OnError func(error)

	mu        sync.Mutex
	lines     []byte
	stopTimer func() bool // nil while lines is empty
}

// Write returns an error only if these lines filled the buffer, and writing it out failed.
func (b *Buffer) Write(lines []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, lines...)
	if len(b.lines) >= b.Size {
		return len(lines), b.writeOut()
	}
	if b.stopTimer == nil {
		b.stopTimer = b.AfterFunc(b.Delay, b.Flush)
	}
	return len(lines), nil
}

// Flush writes out what is held.
func (b *Buffer) Flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.writeOut(); err != nil {
		b.OnError(err)
	}
}

func (b *Buffer) isEmpty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.lines) == 0
}

func (b *Buffer) writeOut() (err error) {
	if b.stopTimer != nil {
		b.stopTimer()
		b.stopTimer = nil
	}
	if len(b.lines) > 0 {
		_, err = b.Out.Write(b.lines)
		b.lines = b.lines[:0]
	}
	return err
}
