package guard

import "math"

var (
	pKJump, pKSpan, pKDrift        = 0.01, 0.7, 0.04
	pMJump, pMSpan, pMDrift        = 0.006, 1.0, 0.002
	pOut, pBoth                    = 0.003, 0.002
	pNoise, pUp, pPlain            = 0.2, 1.0, 2.2
	pMUp, pMUpS, pMDn, pMDnS, pLen = 1.1, 0.45, 0.7, 0.4, 2.0
	pGate, pTau, pMem              = 300.0, 1.0, 24.0
	pDoubt, pFall                  = 0.1, 0.3
	pClimb, pOver, pSure           = 0.6, 1.5, 0.1
	pErr, pErrG                    = 0.03, 0.15
	pTol, pFair                    = 0.05, 0.2
	pLo, pHi                       = 0.2, 0.9
	pCut                           = 1.0
	pDip, pPeriod, pSlot           = 0.7, 32.0, 1.5
	pGrow, pCold, pShrink          = 2.0, 3.0, 0.6
	pLow                           = 0.1
	pN                             = 8.0
	Trace                          func(format string, args ...any)
)

// The knees that a belief weighs: from a quarter of a call to beyond adaptiveMost, 6% apart.
const (
	kneeLeast = 0.25
	kneeStep  = 0.06
	kneeCount = 210
)

var knees = func() (k [kneeCount]float64) {
	for i := range k {
		k[i] = kneeLeast * math.Exp(kneeStep*float64(i))
	}
	return k
}()

// slopes are how fast latency may rise past the knee, and how likely each is. A plain queue has 1.
// It is less when other nodes make most of the load, and more on an upstream
// that thrashes, or where quick calls queue behind slow ones.
var slopes = [...]struct{ slope, thrash, prior float64 }{{0.12, 0, 0.03}, {0.35, 0, 0.07}, {1, 0, 0.35}, {1, 0.6, 0.25}, {2.2, 0, 0.15}, {2.2, 0.8, 0.1}, {6, 0, 0.05}}

// belief is a probability for each curve that an upstream's latency might follow:
//
//	latency = unloaded × (1 + slope × max(0, calls in progress ÷ knee − 1))
//
// By Little's law the knee is where more calls stop bringing more throughput. Nothing
// here is a remembered minimum or a moving average of latency, so nothing can creep.
type belief [len(slopes)][kneeCount]guess

// guess is a curve's probability, with a normal estimate of the logarithm of its unloaded latency.
// It holds moments times the probability, so that guesses mix by adding.
type guess struct{ weight, first, second float64 }

func newGuess(weight, mean, variance float64) guess {
	return guess{weight, weight * mean, weight * (variance + mean*mean)}
}

func (g guess) plus(share float64, h guess) guess {
	return guess{g.weight + share*h.weight, g.first + share*h.first, g.second + share*h.second}
}

func (g guess) times(share float64) guess { return guess{}.plus(share, g) }

// given is a step of a Kalman filter: it weighs g by how well it foretold a measurement
// of the unloaded latency, which may have moved with the variance moved since the last.
func (g guess) given(measured, noise, moved float64) guess {
	if g.weight < 1e-9 {
		return guess{}
	}
	mean := g.first / g.weight
	variance := max(g.second/g.weight-mean*mean, 0) + moved
	off, inverse := measured-mean, 1/(variance+noise)
	surprise := off * off * inverse / 2
	if surprise > 20 {
		return guess{}
	}
	odds := 1 / (1 + surprise/16)
	odds *= odds
	odds *= odds
	odds *= odds
	odds *= odds
	return newGuess(g.weight*odds*math.Sqrt(inverse), mean+off*variance*inverse, variance*noise*inverse)
}

func (g guess) shifted(by float64) guess {
	return guess{g.weight, g.first + by*g.weight, g.second + 2*by*g.first + by*by*g.weight}
}

// newBelief expects a knee of some tens, and knows next to nothing of latency.
func newBelief(first reading) *belief {
	b := new(belief)
	for s := range b {
		for k, knee := range &knees {
			off := math.Log(knee/48) / 1.8
			b[s][k] = newGuess(slopes[s].prior*math.Exp(-off*off/2), first.level, 16)
		}
	}
	b.normalize()
	return b
}

// learn applies Bayes's rule. Since the last reading the upstream has most likely stayed as it
// was. But it may have gained or lost workers, its work may have become
// quicker or slower, or the reading may be a fluke; later readings tell which.
func (b *belief) learn(r reading, later bool, unrest, both float64) {
	up := pMJump * math.Exp(-unrest*pGate)
	var leapt belief
	if later {
		leapt = b.leaps()
	}
	misfit := pErr + pErrG*min(math.Abs(r.level-b.unloaded()), 1.5)
	for s := range b {
		before := b[s]
		for k, knee := range &knees {
			var queued float64
			if r.found > knee {
				over := r.found/knee - 1
				queued = math.Log((1 + slopes[s].slope*over) * (1 + slopes[s].thrash*over))
			}
			unloaded, noise := r.level-queued, r.variance+misfit*misfit+pTau*unrest
			if !later {
				b[s][k] = before[k].given(unloaded, noise, 0).plus(pOut, before[k])
				continue
			}
			same := before[k].times(1-2*pKDrift).plus(pKDrift, before[max(k-1, 0)]).plus(pKDrift, before[min(k+1, kneeCount-1)])
			b[s][k] = same.given(unloaded, noise, pMDrift*pMDrift).
				plus(1, leapt[s][k].times(pKJump).given(unloaded, noise, 0)).
				plus(1, same.times(up).given(unloaded-pMUp, noise, pMUpS*pMUpS).shifted(pMUp)).
				plus(1, same.times(pMJump).plus(both, leapt[s][k]).given(unloaded+pMDn, noise, pMDnS*pMDnS).shifted(-pMDn)).
				plus(pOut, same)
		}
	}
	b.normalize()
}

// leaps returns the belief as it would be after a sudden change of capacity, of unknown size.
func (b *belief) leaps() (leapt belief) {
	var all [kneeCount]guess
	for s := range b {
		for k := range all {
			all[k] = all[k].plus(1, b[s][k])
		}
	}
	fade := math.Exp(-kneeStep / pKSpan)
	for s := range b {
		var up, down guess
		for k := range all {
			j := kneeCount - 1 - k
			up = up.times(fade).plus(0.8, b[s][k]).plus(0.2*slopes[s].prior, all[k])
			down = down.times(fade).plus(0.8, b[s][j]).plus(0.2*slopes[s].prior, all[j])
			leapt[s][k] = leapt[s][k].plus((1-fade)/2, up)
			leapt[s][j] = leapt[s][j].plus((1-fade)/2, down)
		}
	}
	return leapt
}

func (b *belief) unloaded() (level float64) {
	for s := range b {
		for _, g := range &b[s] {
			level += g.first
		}
	}
	return level
}

func (b *belief) normalize() {
	var total float64
	for s := range b {
		for _, g := range &b[s] {
			total += g.weight
		}
	}
	for s := range b {
		for k, g := range &b[s] {
			b[s][k] = g.times(1 / total)
		}
	}
}

// width returns a quantile of the width at which latency is higher than unloaded by the share rise.
func (b *belief) width(rise, quantile float64) float64 {
	var weights [kneeCount + 1]float64
	for s := range b {
		f := 1.0
		if slopes[s].thrash == 0 && slopes[s].slope >= 1 {
			f = pPlain
		}
		whole, part := math.Modf(math.Log1p(rise*f/(slopes[s].slope+slopes[s].thrash)) / kneeStep)
		for k, g := range &b[s] {
			at := min(k+int(whole), kneeCount-1)
			weights[at] += g.weight * (1 - part)
			weights[at+1] += g.weight * part
		}
	}
	for k, weight := range weights[:kneeCount] {
		if quantile < weight {
			return knees[k] * math.Exp(kneeStep*(quantile/weight-0.5))
		}
		quantile -= weight
	}
	return adaptiveMost
}
