package guard

import "time"

const (
	dropMargin    = 0.6
	dropLatencies = 512 // mean latencies
)

// capacityDrop is a loss of capacity, which is likely to be made good soon. Meanwhile a longer
// queue at the upstream shows the return at once, unless it makes the upstream thrash.
type capacityDrop struct {
	formerKnee float64 // the knee before
	until      time.Duration
	active     bool
	thrashes   bool
}

// remember keeps a knee that is about the highest of late.
func (s *capacityDrop) remember(knee float64, until time.Duration) {
	if knee > s.formerKnee*0.8 {
		s.formerKnee = max(s.formerKnee+(knee-s.formerKnee)/5, s.formerKnee*0.998)
		s.until = until
	}
}

// update begins or ends the setback.
func (s *capacityDrop) update(now time.Duration, knee float64) {
	if now > s.until {
		*s = capacityDrop{}
	}
	s.active = knee < s.formerKnee*0.4 || s.active && knee < s.formerKnee*0.7
}

// regain ends the setback, and returns the width to go back to: enough to show if there is more than before.
func (s *capacityDrop) regain() (limit float64) {
	if s.active {
		limit = s.formerKnee * 1.7
		*s = capacityDrop{}
	}
	return limit
}
