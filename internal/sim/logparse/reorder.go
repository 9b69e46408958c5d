package logparse

import (
	"cmp"
	"slices"
	"time"
)

// reorderBuffer holds entries by their second, until those that were written later but belong before them have come.
type reorderBuffer struct {
	seconds  []*second // in order
	buffered int
	spare    [][]*Entry
}

type second struct {
	unix    int64
	entries []*Entry
}

// A reorderBuffer holds usualBuffered entries, or more so as to have whole seconds, up to maxBuffered.
const (
	usualBuffered = 30_000
	maxBuffered   = 300_000
	minSeconds    = 3
)

func (s *reorderBuffer) add(e *Entry, at time.Time) {
	s.buffered++
	i := len(s.seconds) - 1
	found := len(s.seconds) > 0 && s.seconds[len(s.seconds)-1].unix == at.Unix()
	if !found {
		i, found = slices.BinarySearchFunc(s.seconds, at.Unix(), func(s *second, unix int64) int {
			return cmp.Compare(s.unix, unix)
		})
	}
	if !found {
		fresh := &second{unix: at.Unix()}
		if last := len(s.spare) - 1; last >= 0 {
			fresh.entries = s.spare[last]
			s.spare = s.spare[:last]
		}
		s.seconds = slices.Insert(s.seconds, i, fresh)
	}
	s.seconds[i].entries = append(s.seconds[i].entries, e)
}

func (s *reorderBuffer) full() bool {
	return s.buffered > usualBuffered && len(s.seconds) > minSeconds || s.buffered > maxBuffered
}

// take hands the oldest second to use, which must not keep its list.
func (s *reorderBuffer) take(use func(*second) error) error {
	oldest := s.seconds[0]
	s.seconds[0] = nil
	s.seconds = s.seconds[1:]
	s.buffered -= len(oldest.entries)
	err := use(oldest)
	if len(s.spare) < minSeconds {
		s.spare = append(s.spare, oldest.entries[:0])
	}
	return err
}

// count is of the entries of a second, if that is the oldest.
func (s *reorderBuffer) count(unix int64) int {
	if len(s.seconds) == 0 || s.seconds[0].unix != unix {
		return 0
	}
	return len(s.seconds[0].entries)
}

// spread gives stamps of whole seconds their fractions: evenly, in the order that each source has them.
// A second that starts or ends a stretch of traffic has that stretch's pace, and so is used only in part.
func spread(entries []*Entry, before, after int, counts []struct{ all, seen int }) {
	from := 0.0
	length := 1.0
	n := float64(len(entries))
	switch {
	case before == 0 && after > len(entries):
		length = n / float64(after)
		from = 1 - length
	case after == 0 && before > len(entries):
		length = n / float64(before)
	}
	for _, e := range entries {
		counts[e.source].all = 0
		counts[e.source].seen = 0
	}
	for _, e := range entries {
		counts[e.source].all++
	}
	for _, e := range entries {
		c := &counts[e.source]
		e.Start = e.Stamp
		if e.Format.WholeSeconds() && e.Stamp.Nanosecond() == 0 {
			e.Start = e.Stamp.Add(
				time.Duration((from + length*(float64(c.seen)+0.5)/float64(c.all)) * float64(time.Second)))
		}
		c.seen++
		if e.Took > 0 {
			e.Start = e.Start.Add(-e.Took)
		}
	}
}
