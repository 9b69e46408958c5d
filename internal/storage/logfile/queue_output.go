package logfile

import (
	"fmt"
	"io"
	"time"

	"github.com/edge/edge/internal/base/disk"
)

// At its end, a queue waits for a write that has taken less than closeSilence, and for closeLimit in all.
const (
	closeSilence = time.Second
	closeLimit   = 3 * time.Second
)

// maxSpare is the largest batch whose memory is used again.
const maxSpare = 2 * minBacklog

// run writes until nothing is left.
func (q *Queue) run() {
	for b := q.takeNext(); b != nil; b = q.takeNext() {
		failed, err := q.write(b)
		q.finish(b, failed, err)
	}
}

func (q *Queue) takeNext() *batch {
	q.mu.Lock()
	if q.next != nil && q.next.written == nil && !q.next.awaited && q.count > burstLines {
		q.mu.Unlock()
		time.Sleep(burstDelay)
		q.mu.Lock()
	}
	b := q.next
	q.next = nil
	q.current = b
	q.writing = b != nil
	whenIdle := q.whenIdle
	q.mu.Unlock()
	if b == nil && whenIdle != nil {
		whenIdle()
	}
	return b
}

// write returns the number of lines that failed, and the last cause.
func (q *Queue) write(b *batch) (failed int, cause error) {
	start := 0
	lines := 0
	for i, r := range b.records {
		lines += r.lines
		if i+1 < len(b.records) && b.records[i+1].end-start <= q.piece {
			continue
		}
		q.progress.Store(time.Now().UnixNano())
		_, err := q.out.Write(b.text[start:r.end])
		if b.unwritten.Add(int64(-lines)) < 0 { // End has given the batch up
			break
		}
		if err != nil {
			failed += lines
			cause = err
			lostLines.Add(uint64(lines))
		}
		start = r.end
		lines = 0
	}
	return failed, cause
}

// finish reports before it wakes the writers, so that a stop does not overtake the report.
func (q *Queue) finish(b *batch, failed int, cause error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.failed += failed
	var message string
	switch {
	case cause != nil && q.failures.Allow(time.Now(), time.Minute):
		message = fmt.Sprintf("writing the log %s: %v", q.name, cause)
	case cause == nil && (q.dropped > 0 || q.failed > 0 && q.recoveries.Allow(time.Now(), 10*time.Second)):
		message = q.takeLosses()
	}
	if message != "" {
		q.reporting = true
		q.mu.Unlock()
		q.tell(message)
		q.mu.Lock()
		q.reporting = false
	}
	if b.written != nil {
		close(b.written)
	}
	backlogs.Add(int64(-len(b.text)))
	q.current = nil
	q.stalled = false
	q.steps = 0
	q.ended++
	q.changed.Broadcast()
	if cap(b.text) <= maxSpare {
		*b = batch{text: b.text[:0], records: b.records[:0]}
		q.spare = b
	}
}

// takeLosses returns "" if no line has been lost since it was last called.
func (q *Queue) takeLosses() string {
	lost := q.dropped + q.failed
	q.dropped = 0
	q.failed = 0
	if lost == 0 {
		return ""
	}
	return fmt.Sprintf("%d lines were dropped, because the log %s was blocked or failed", lost, q.name)
}

func (q *Queue) tell(message string) {
	if report := q.report.Load(); report != nil && message != "" {
		(*report)(message)
	}
}

// drain waits until all is written, but no longer than limit, and not for a write that has taken silence.
func (q *Queue) drain(silence, limit time.Duration) {
	for left := limit; left > 0; left -= maxWait {
		q.mu.Lock()
		var written chan struct{}
		if q.next != nil {
			written = q.next.signal()
		} else if q.current != nil {
			written = q.current.signal()
		}
		q.mu.Unlock()
		if written == nil || !disk.Await(written, maxWait) && time.Since(time.Unix(0, q.progress.Load())) >= silence {
			return
		}
	}
}

// Flush waits for the lines so far, unless the log is blocked.
func (q *Queue) Flush() { q.drain(closeSilence, closeLimit) }

// End is Flush, and then counts what is left as lost. Later lines go to successor.
func (q *Queue) End(successor io.Writer) {
	q.Flush()
	q.mu.Lock()
	q.successor = successor
	for _, b := range []*batch{q.current, q.next} {
		if b != nil {
			lost := max(b.unwritten.Swap(0), 0)
			q.dropped += int(lost)
			lostLines.Add(uint64(lost))
		}
	}
	q.takeWaiting()
	message := q.takeLosses()
	q.mu.Unlock()
	q.tell(message)
}

// passTo gives another queue the lines that this one has not begun to write, and all later ones.
func (q *Queue) passTo(successor *Queue) {
	q.drain(maxWait, closeSilence)
	q.mu.Lock()
	defer q.mu.Unlock()
	successor.mu.Lock()
	defer successor.mu.Unlock()
	q.successor = successor
	successor.dropped += q.dropped + q.failed
	q.dropped = 0
	q.failed = 0
	b := q.takeWaiting()
	start := 0
	for _, r := range b.records {
		successor.add(b.text[start:r.end], r.lines)
		start = r.end
	}
}

func (q *Queue) takeWaiting() *batch {
	b := q.next
	q.next = nil
	q.changed.Broadcast()
	if b == nil {
		return new(batch)
	}
	if b.written != nil {
		close(b.written)
	}
	backlogs.Add(int64(-len(b.text)))
	return b
}

// afterLastWrite has f called in the background, once a queue that has ended no longer uses its log.
func (q *Queue) afterLastWrite(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.whenIdle = f
	if !q.writing {
		go f()
	}
}
