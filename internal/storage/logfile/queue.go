package logfile

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/throttle"
)

// The bounds on what waits, in bytes. A log may have minBacklog even while the others have used up allBacklogs.
const (
	maxBacklog  = 8 << 20
	minBacklog  = 256 << 10
	allBacklogs = 32 << 20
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
	start    func() // run, made once so that starting it allocates nothing
	detached bool   // nobody waits for a single line
	report   atomic.Pointer[func(message string)]
	progress atomic.Int64 // the Unix time, in nanoseconds, at which the write in progress began
	failures throttle.Interval

	mu           sync.Mutex
	next, spare  *batch
	current      *batch // being written
	writing      bool   // the goroutine runs
	reporting    bool
	successor    io.Writer // takes the lines once the queue has ended
	whenIdle     func()
	dropped      int // lines, since the last report
	failed       int
	recoveries   throttle.Interval
	begun, ended uint64 // batches
	waiting
}

// batch is the writes that gather during the one before.
type batch struct {
	text      []byte
	records   []record
	written   chan struct{} // for a flush; nil until then
	awaited   bool
	unwritten atomic.Int64 // lines; whoever takes them from here counts them as lost
}

// record is one write to the queue.
type record struct{ end, lines int }

func newQueue(name string, out io.Writer, piece int) *Queue {
	q := &Queue{name: name, out: out, piece: piece}
	q.start = q.run
	q.changed.L = &q.mu
	return q
}

// NewStream returns a queue for a pipe, or what may be one.
func NewStream(name string, out io.Writer) *Queue { return newQueue(name, out, pipePiece) }

// NewLineByLine returns a queue that passes each write on by itself.
func NewLineByLine(name string, out io.Writer) *Queue { return newQueue(name, out, oneByOne) }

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
	defer q.mu.Unlock()
	if q.add(data, lines) && q.mustWait() {
		q.awaitNext()
	}
}

// add reports whether there was room.
func (q *Queue) add(data []byte, lines int) bool {
	if q.next == nil {
		q.next = q.takeSpare()
		q.begun++
	}
	b := q.next
	if q.isFull() {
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
		go q.start()
	}
	return true
}

// isFull leaves room for the queue's own report.
func (q *Queue) isFull() bool {
	size := len(q.next.text)
	if q.reporting {
		return size >= maxBacklog+minBacklog
	}
	return size >= maxBacklog || size >= minBacklog && backlogs.Load() >= allBacklogs
}

func (q *Queue) takeSpare() *batch {
	b := q.spare
	q.spare = nil
	if b == nil {
		b = new(batch)
	}
	return b
}

func (b *batch) signal() chan struct{} {
	if b.written == nil {
		b.written = make(chan struct{})
	}
	return b.written
}
