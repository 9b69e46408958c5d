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
func (d *capacityDrop) remember(knee float64, until time.Duration) {
	if knee > d.formerKnee*0.8 {
		d.formerKnee = max(d.formerKnee+(knee-d.formerKnee)/5, d.formerKnee*0.998)
		d.until = until
	}
}

// update begins or ends the drop.
func (d *capacityDrop) update(now time.Duration, knee float64) {
	if now > d.until {
		*d = capacityDrop{}
	}
	d.active = knee < d.formerKnee*0.4 || d.active && knee < d.formerKnee*0.7
}

// regain ends the drop, and returns the limit to go back to: enough to show if there is more than before.
func (d *capacityDrop) regain() (limit float64) {
	if d.active {
		limit = d.formerKnee * 1.7
		*d = capacityDrop{}
	}
	return limit
}
