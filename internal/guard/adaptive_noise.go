package guard

import "math"

// estimate is a log RTT, the logarithm of a latency in seconds, and its uncertainty.
type estimate struct{ logRTT, variance float64 }

// blend takes in a measurement, of a log RTT that may have drifted by about so much since
// the last. One that is far lower counts for more, or replaces e: no queue can make calls quicker.
func (e *estimate) blend(m estimate, drift float64) {
	uncertainty := e.variance + drift*drift
	fall := e.logRTT - m.logRTT - 2.5*math.Sqrt(uncertainty+m.variance)
	if e.variance == 0 || fall > 0.5 {
		*e = m
		return
	}
	uncertainty += max(fall, 0) * max(fall, 0) / 2
	gain := uncertainty / (uncertainty + m.variance)
	e.logRTT += gain * (m.logRTT - e.logRTT)
	e.variance = gain * m.variance
}

// noise is how much an upstream's latency varies, whatever the load.
type noise struct {
	spread         float64 // the variance between the log RTTs of calls
	calls          int     // that went into it
	excessVariance float64 // the variance between samples, beyond what spread explains
	last           sample
}

// modelError is the error of a sample however many calls it has.
const modelError = 0.03

// observe learns from r, and gives it its variance.
func (n *noise) observe(r *sample) {
	n.calls = min(n.calls+r.calls, 64+r.calls)
	n.spread += (r.spread - n.spread) * float64(r.calls) / float64(n.calls)
	r.variance = max(n.spread, (n.spread+2*r.spread)/3)/float64(r.calls) + modelError*modelError
	if n.last.calls > 0 && math.Abs(math.Log(r.inflight/n.last.inflight)) < 0.1 {
		moved := r.logRTT - n.last.logRTT
		chance := r.variance + n.last.variance
		// The cap keeps a real change from passing for noise.
		n.excessVariance += ((min(moved*moved, 4*(chance+2*max(n.excessVariance, 0)))-chance)/2 - n.excessVariance) / 16
	}
	n.last = *r
	r.variance += max(n.excessVariance, 0)
}

// minCalls is how many calls make a sample worth acting on.
func (n *noise) minCalls() int { return int(min(max(6, n.spread/0.04), 16)) }

// slope is about how much the log RTT rises with the logarithm of the load, past the knee.
// It is 1 if all calls are alike. If not, a wait counts for more beside the quick ones.
func (n *noise) slope() float64 { return 1.1 + math.Sqrt(n.spread) }
