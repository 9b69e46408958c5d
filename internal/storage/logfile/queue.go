package logfile

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/base/throttle"
)

// The bounds on what waits, in bytes. A log may have minBacklog even while the others have used up allBacklogs.
const (
	maxBacklog  = 8 << 20
	minBacklog  = 256 << 10
	allBacklogs = 32 << 20
)

const (
	// A log that keeps a writer waiting for maxWait is slow, and nobody waits for single lines during slowPeriod.
	maxWait    = 50 * time.Millisecond
	slowPeriod = time.Second
	// More than burstLines within burstWindow is a burst, in which a system call for each line would cost too much.
	burstLines  = 500
	burstWindow = 250 * time.Millisecond
	burstDelay  = 2 * time.Millisecond
)

// How much goes out in one write. Writes to a Queue are never split.
const (
	oneByOne  = 0
	pipePiece = 4 << 10 // which a pipe keeps apart from other writers' lines
	filePiece = 256 << 10
)

var (
	backlogs  atomic.Int64
	lostLines atomic.Uint64
)

// Lost returns how many lines the logs of this process have dropped or failed to write.
func Lost() uint64 { return lostLines.Load() }

// Queue stands in front of a log that may block, and writes it on another goroutine. While the log keeps up, a writer
// waits for its line, so that it is there before the answer. While it does not, lines wait, and then are dropped.
type Queue struct {
	name     string
	out      io.Writer
	piece    int
	detached bool // nobody waits for a single line
	report   atomic.Pointer[func(message string)]
	progress atomic.Int64 // the Unix time, in nanoseconds, at which the write in progress began
	failures throttle.Interval

	mu          sync.Mutex
	next, spare *batch
	current     *batch // being written
	writing     bool   // the goroutine runs
	stalled     bool   // a writer has waited in vain since the last batch ended
	reporting   bool
	successor   io.Writer // takes the lines once the queue has ended
	whenIdle    func()
	dropped     int // lines, since the last report
	failed      int
	recoveries  throttle.Interval
	slowUntil   time.Time
	windowStart time.Time
	count       int // of writes since windowStart
}

// batch is the writes that gather during the one before.
type batch struct {
	text      []byte
	records   []record
	written   chan struct{} // nil until somebody waits
	unwritten atomic.Int64  // lines; whoever takes them from here counts them as lost
}

// record is one write to the queue.
type record struct{ end, lines int }

// NewStream returns a queue for standard output or standard error.
func NewStream(name string, out io.Writer) *Queue {
	return &Queue{name: name, out: out, piece: pipePiece}
}

// NewLineByLine returns a queue that passes each write on by itself.
func NewLineByLine(name string, out io.Writer) *Queue {
	return &Queue{name: name, out: out, piece: oneByOne}
}

// ReportTo says who is told of lost lines. It may be a writer of this queue.
func (q *Queue) ReportTo(report func(message string)) { q.report.Store(&report) }

// Write never fails: the queue reports what is lost.
func (q *Queue) Write(lines []byte) (int, error) {
	q.WriteLines(lines, CountLines(lines))
	return len(lines), nil
}

// CountLines returns the number of lines in a text; 1 if none has ended.
func CountLines(text []byte) int { return max(bytes.Count(text, []byte("\n")), 1) }

// WriteLines implements [LineWriter].
func (q *Queue) WriteLines(data []byte, lines int) {
	q.mu.Lock()
	if successor := q.successor; successor != nil {
		q.mu.Unlock()
		WriteLines(successor, data, lines)
		return
	}
	var written chan struct{}
	if q.add(data, lines) && q.mustWait() {
		written = q.next.signal()
	}
	q.mu.Unlock()
	if written != nil && !disk.Await(written, maxWait) {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.slowUntil = time.Now().Add(slowPeriod)
		q.stalled = q.writing
	}
}

// add reports whether there was room.
func (q *Queue) add(data []byte, lines int) bool {
	if q.next == nil {
		q.next = q.takeSpare()
	}
	b := q.next
	if len(b.text) >= maxBacklog || len(b.text) >= minBacklog && backlogs.Load() >= allBacklogs {
		q.dropped += lines
		lostLines.Add(uint64(lines))
		return false
	}
	b.text = append(b.text, data...)
	b.records = append(b.records, record{len(b.text), lines})
	b.unwritten.Add(int64(lines))
	backlogs.Add(int64(len(data)))
	if !q.writing {
		q.writing = true
		q.progress.Store(time.Now().UnixNano())
		go q.run()
	}
	return true
}

func (q *Queue) takeSpare() *batch {
	b := q.spare
	q.spare = nil
	if b == nil {
		b = new(batch)
	}
	return b
}

// mustWait counts a write. In a burst a writer waits only when much has gathered, so that a healthy log loses nothing.
func (q *Queue) mustWait() bool {
	switch {
	case q.stalled || q.reporting:
		return false
	case len(q.next.text) >= minBacklog:
		return true
	case q.count > burstLines && len(q.next.records) > 1:
		return false // without a look at the clock
	}
	now := time.Now()
	if now.Sub(q.windowStart) > burstWindow {
		q.windowStart = now
		q.count = 0
	}
	q.count++
	return q.count <= burstLines && !q.detached && now.After(q.slowUntil)
}

func (b *batch) signal() chan struct{} {
	if b.written == nil {
		b.written = make(chan struct{})
	}
	return b.written
}
