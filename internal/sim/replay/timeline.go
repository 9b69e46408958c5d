package replay

import "time"

// timeline counts by spans of time, which widen so as to stay few. They start on round times of the log's zone.
type timeline struct {
	zone   *time.Location
	offset int64 // of the zone, in seconds
	width  int64
	first  int64 // the number of the first span since 1970
	spans  []Counts
}

const maxSpans = 240

func newTimeline(from time.Time) timeline {
	_, offset := from.Zone()
	return timeline{zone: from.Location(), offset: int64(offset), width: 1, first: from.Unix() + int64(offset)}
}

// at takes no time before the timeline's start.
func (l *timeline) at(t time.Time) *Counts {
	for (t.Unix()+l.offset)/l.width-l.first >= maxSpans {
		l.widen()
	}
	i := int((t.Unix()+l.offset)/l.width - l.first)
	for len(l.spans) <= i {
		l.spans = append(l.spans, Counts{})
	}
	return &l.spans[i]
}

// widen goes by 1, 5, 10 and 30 seconds and minutes, to 1, 3, 6 and 12 hours, and from a day on doubles.
func (l *timeline) widen() {
	factor := int64(2)
	switch l.width {
	case 1, 60:
		factor = 5
	case 10, 600, 3600:
		factor = 3
	}
	wider := make([]Counts, (l.first+int64(len(l.spans))+factor-1)/factor-l.first/factor)
	for i := range l.spans {
		wider[(l.first+int64(i))/factor-l.first/factor].merge(&l.spans[i])
	}
	l.width = l.width * factor
	l.first = l.first / factor
	l.spans = wider
}

func (l *timeline) result(until time.Time) Timeline {
	l.at(until)
	result := Timeline{Step: l.width}
	for i, counts := range l.spans {
		result.Spans = append(result.Spans, Span{time.Unix((l.first+int64(i))*l.width-l.offset, 0).In(l.zone), counts})
	}
	return result
}

// coarser returns the same in at most so many spans.
func (t Timeline) coarser(limit int) Timeline {
	l := newTimeline(t.Spans[0].From)
	l.width = t.Step
	l.first = l.first / t.Step
	for _, span := range t.Spans {
		l.spans = append(l.spans, span.Counts)
	}
	for len(l.spans) > limit {
		l.widen()
	}
	return l.result(t.Spans[len(t.Spans)-1].From)
}
