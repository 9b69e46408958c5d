package guard

import "time"

const (
	setbackMargin = 0.6
	setbackLasts  = 512 // mean latencies
)

// setback is a loss of capacity, which is likely to be made good soon. Meanwhile a longer
// queue at the upstream shows the return at once, unless it makes the upstream thrash.
type setback struct {
	former   float64 // the knee before
	until    time.Duration
	active   bool
	thrashes bool
}

// remember keeps a knee that is about the highest of late.
func (s *setback) remember(knee float64, until time.Duration) {
	if knee > s.former*0.8 {
		s.former, s.until = max(s.former+(knee-s.former)/5, s.former*0.998), until
	}
}

// follow begins or ends the setback.
func (s *setback) follow(now time.Duration, knee float64) {
	if now > s.until {
		*s = setback{}
	}
	s.active = knee < s.former*0.4 || s.active && knee < s.former*0.7
}

// regain ends the setback, and returns the width to go back to: enough to show if there is more than before.
func (s *setback) regain() (width float64) {
	if s.active {
		width, *s = s.former*1.7, setback{}
	}
	return width
}
