package linear

import (
	"math"
	"math/bits"
)

const (
	windowSize = 5
	buckets    = 8
)

// window is a short run of bytes, each from a set.
type window struct {
	sets   [windowSize]ByteSet
	length int
}

// rate guesses the share of a subject's positions at which the window is found.
func (w window) rate() float64 {
	rate := 1.0
	for _, set := range w.sets[:w.length] {
		rate *= frequency(set)
	}
	return rate
}

// or returns a window that is found wherever either is.
func (w window) or(other window) window {
	for i := range w.sets {
		w.sets[i] = w.sets[i].or(other.sets[i])
	}
	w.length = min(w.length, other.length)
	return w
}

// shiftOr looks for eight windows at once, by the shift-or algorithm. Bit b of byte n of a mask is set if window b
// cannot have that byte n places before its last. Five bytes of mask leave room in a word to take four steps as one.
type shiftOr struct {
	masks   [256]uint64
	pastEnd uint64 // the mask for what follows the subject
}

// newShiftOr merges the windows that are most alike. It returns nil if they would be found too often.
func newShiftOr(windows []window) *shiftOr {
	var merged [buckets]window
	var rates [buckets]float64
	for b := range merged {
		merged[b].length = windowSize
	}
	total := 0.0
	for _, w := range windows {
		best := 0
		least := math.Inf(1)
		for b := range merged {
			if added := merged[b].or(w).rate() - rates[b]; added < least {
				best = b
				least = added
			}
		}
		merged[best] = merged[best].or(w)
		rates[best] += least
		total += least
		if total > maxRate {
			return nil
		}
	}
	return masksOf(&merged)
}

func masksOf(windows *[buckets]window) *shiftOr {
	f := &shiftOr{}
	for b, w := range windows {
		for i, set := range w.sets[:w.length] {
			bit := uint64(1) << (8*(windowSize-1-i) + b)
			f.pastEnd |= bit
			for c := range set.members() {
				f.masks[c] |= bit
			}
		}
	}
	for c := range f.masks {
		f.masks[c] ^= f.pastEnd
	}
	return f
}

// next returns the first offset from at where a window begins, or -1.
func (f *shiftOr) next(subject string, at int) int {
	// Byte n of state has a bit set for each window that cannot end at at+n. The first four would begin too early.
	state := uint64(math.MaxUint32)
	masks := &f.masks
	for ; at < len(subject)-3; at += 4 {
		four := subject[at : at+4]
		state |= masks[four[0]] | masks[four[1]]<<8 | masks[four[2]]<<16 | masks[four[3]]<<24
		if uint32(state) != math.MaxUint32 {
			return firstWindow(state, at)
		}
		state >>= 32
	}
	for ; at < len(subject); at++ {
		state |= masks[subject[at]]
		if uint8(state) != math.MaxUint8 {
			return firstWindow(state, at)
		}
		state >>= 8
	}
	state |= f.pastEnd | f.pastEnd<<8 | f.pastEnd<<16 | f.pastEnd<<24
	if uint32(state) != math.MaxUint32 {
		return firstWindow(state, at)
	}
	return -1
}

func firstWindow(state uint64, at int) int {
	return at + bits.TrailingZeros64(^state)/8 - (windowSize - 1)
}
