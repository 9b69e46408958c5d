package logparse

import (
	"fmt"
	"slices"
	"time"
)

// Summary is what reading has found.
type Summary struct {
	Lines      int64 `json:"lines"` // that were read
	Unreadable Lines `json:"unreadable"`
	// Late lines came too long after their time to be put in order. Lost ones came so late that they were left out.
	Late int64 `json:"late"`
	Lost int64 `json:"lost"`
}

// maxLateness is the most that a line's stamp may lie behind those that have been passed on.
const maxLateness = 5 * time.Minute

type reader struct {
	Summary
	each             func(*Entry) error
	files            []*file
	free             []*Entry
	byStamp, byStart reorderBuffer
	counts           []struct{ all, seen int }
	previous         struct {
		unix  int64
		count int
	}
	lastStart  time.Time
	prefetched byte // keeps those reads from being optimised away
}

// Read merges logs, and calls each for their entries in the order that the requests started.
// each must not keep an entry. Memory is bounded, however long the logs are.
func Read(sources []Source, formats []*Format, each func(*Entry) error) (Summary, error) {
	r := &reader{each: each, counts: make([]struct{ all, seen int }, len(sources))}
	for i, s := range sources {
		f, err := openFile(s, formats)
		if err != nil {
			return r.Summary, err
		}
		r.files = slices.Insert(r.files, 0, f)
		f.number = i
		if err := r.advance(); err != nil {
			return r.Summary, err
		}
	}
	for len(r.files) > 0 {
		if err := r.enqueue(r.files[0]); err != nil {
			return r.Summary, err
		}
		if err := r.advance(); err != nil {
			return r.Summary, err
		}
	}
	return r.Summary, r.drain(func(s *reorderBuffer) bool { return s.buffered > 0 })
}

// advance moves the first file on, and keeps the files in the order of their next entries.
func (r *reader) advance() error {
	var e *Entry
	if last := len(r.free) - 1; last >= 0 {
		e = r.free[last]
		r.free = r.free[:last]
	} else {
		e = new(Entry)
	}
	f := r.files[0]
	more, err := f.advance(e)
	if !more {
		first := append(r.Unreadable.First, f.unreadable.First...)
		r.Unreadable = Lines{r.Unreadable.Count + f.unreadable.Count, first[:min(len(first), shownLines)]}
		r.files = r.files[1:]
		return err
	}
	r.Lines++
	for i := 1; i < len(r.files) && r.files[i].next.Stamp.Before(e.Stamp); i++ {
		r.files[i-1] = r.files[i]
		r.files[i] = f
	}
	return nil
}

func (r *reader) enqueue(f *file) error {
	e := f.next
	if r.previous.unix-e.Stamp.Unix() <= int64(maxLateness/time.Second) {
		r.byStamp.add(e, e.Stamp)
		return r.drain((*reorderBuffer).full)
	}
	const few = 1000
	r.free = append(r.free, e)
	r.Lost++
	if r.Lost > max(few, r.Lines/100) {
		return fmt.Errorf(
			"%s:%d: the log has gone back in time, to %s; name each rotated file by itself, and do not join them",
			f.name, f.line, e.Stamp.Format(time.RFC3339))
	}
	return nil
}

func (r *reader) drain(due func(*reorderBuffer) bool) (err error) {
	for err == nil && due(&r.byStamp) {
		err = r.byStamp.take(r.setStartTimes)
		for err == nil && r.byStart.full() {
			err = r.byStart.take(r.emit)
		}
	}
	for err == nil && due(&r.byStart) {
		err = r.byStart.take(r.emit)
	}
	return err
}

// setStartTimes works out when the requests of one second's lines started.
func (r *reader) setStartTimes(s *second) error {
	before := 0
	if r.previous.unix == s.unix-1 {
		before = r.previous.count
	}
	spread(s.entries, before, r.byStamp.count(s.unix+1), r.counts)
	if s.unix > r.previous.unix {
		r.previous.unix = s.unix
		r.previous.count = len(s.entries)
	}
	if r.byStart.buffered == 0 && !slices.ContainsFunc(s.entries, func(e *Entry) bool {
		return e.Format.roles[took] >= 0
	}) {
		return r.emit(s)
	}
	for _, e := range s.entries {
		r.byStart.add(e, e.Start)
	}
	return nil
}

func (r *reader) emit(s *second) error {
	slices.SortStableFunc(s.entries, func(a, b *Entry) int { return a.Start.Compare(b.Start) })
	for i, e := range s.entries {
		if i%batch == 0 {
			r.prefetch(s.entries[i:min(i+batch, len(s.entries))])
		}
		if e.Start.Before(r.lastStart) {
			if e.Took > 0 {
				e.Took = max(e.Took-r.lastStart.Sub(e.Start), 0)
			}
			e.Start = r.lastStart
			r.Late++
		}
		r.lastStart = e.Start
		if err := r.each(e); err != nil {
			return err
		}
	}
	r.free = append(r.free, s.entries...)
	return nil
}

const batch = 32

// prefetch reads entries that have left the processor's cache while they waited. It takes
// many such misses at once, which would otherwise come one by one.
func (r *reader) prefetch(entries []*Entry) {
	const cacheLine = 64
	for _, e := range entries {
		r.prefetched += byte(len(e.Target)+len(e.Protocol)+e.Status) + byte(e.spans[0].to+e.spans[len(e.spans)-1].to)
		for i := 0; i < len(e.text); i += cacheLine {
			r.prefetched += e.text[i]
		}
	}
}
