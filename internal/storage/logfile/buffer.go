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

	writing sync.Mutex // keeps the order, while other lines gather
	spare   []byte

	mu        sync.Mutex
	lines     []byte
	stopTimer func() bool // nil while lines is empty
}

// Write never fails: a log reports what it loses.
func (b *Buffer) Write(lines []byte) (int, error) {
	if b.add(lines) >= b.Size {
		b.writeOut(b.Size)
	}
	return len(lines), nil
}

// Flush writes out what is held.
func (b *Buffer) Flush() { b.writeOut(1) }

func (b *Buffer) add(lines []byte) (held int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, lines...)
	if len(b.lines) < b.Size && b.stopTimer == nil {
		b.stopTimer = b.AfterFunc(b.Delay, b.Flush)
	}
	return len(b.lines)
}

// writeOut leaves less than least bytes alone, since another writer has then just taken the caller's line.
func (b *Buffer) writeOut(least int) {
	b.writing.Lock()
	defer b.writing.Unlock()
	if lines := b.take(least); lines != nil {
		_, _ = b.Out.Write(lines)
		b.spare = lines[:0]
	}
}

func (b *Buffer) take(least int) (lines []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.lines) < least {
		return nil
	}
	if b.stopTimer != nil {
		b.stopTimer()
		b.stopTimer = nil
	}
	lines = b.lines
	b.lines = b.spare
	b.spare = nil
	return lines
}
