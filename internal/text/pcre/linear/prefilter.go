package linear

import "strings"

const (
	// maxAnalysed is the size of the largest program that gets a prefilter, whose choice may take quadratic time.
	maxAnalysed = 1024
	// maxRate is the share of positions that a shift-or filter may be expected to pass, and still save time.
	maxRate = 0.02
	caseBit = 0x20
)

// prefilter rules out subjects, and parts of them, faster than the DFA can. It ignores assertions.
type prefilter struct {
	anchored bool   // a match can only begin where the search does, so nothing may scan ahead
	prefix   string // of every match if it is anchored, with caseBit set in each byte

	hasRareByte bool
	rareByte    byte     // every match has it
	starts      *shiftOr // finds where a match may begin
	required    *shiftOr // finds what every match has somewhere
}

func newPrefilter(p *Program) (f prefilter) {
	f.anchored = p.isAnchored()
	if f.anchored {
		f.prefix = p.foldedPrefix()
		return f
	}
	if len(p.instructions) > maxAnalysed {
		return f
	}
	f.rareByte, f.hasRareByte = p.rarestRequiredByte()
	f.starts = p.filterAt(func(int32) bool { return true })
	for rate := maxRate / 1000; f.starts == nil && f.required == nil && rate < maxRate; rate *= 20 {
		f.required = p.filterAt(func(pc int32) bool { return p.windowAt(pc).rate() < rate })
	}
	return f
}

// earliest returns an offset before which no match begins, or -1 if there is no match.
func (f *prefilter) earliest(subject string, from int) int {
	switch rest := subject[from:]; {
	case f.anchored && !hasFoldedPrefix(rest, f.prefix),
		f.hasRareByte && strings.IndexByte(rest, f.rareByte) < 0,
		f.required != nil && f.required.next(subject, from) < 0:
		return -1
	case f.starts != nil:
		return f.starts.next(subject, from)
	}
	return from
}

func hasFoldedPrefix(text, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if text[i]|caseBit != prefix[i] {
			return false
		}
	}
	return true
}

func (p *Program) isAnchored() bool {
	anchored := true
	p.walk([]int32{p.start}, func(_ int32, in instruction) bool {
		anchored = anchored && in.op != consume && in.op != accept
		return anchored && (in.op != check || Assertion(in.arg)&(TextStart|SearchStart) == 0)
	})
	return anchored
}

func (p *Program) foldedPrefix() string {
	var prefix []byte
	for in := p.instructions[p.start]; in.op != split && in.op != accept; in = p.instructions[in.next] {
		if in.op != consume {
			continue
		}
		folded := p.sets[in.arg].first() | caseBit
		for c := range p.sets[in.arg].members() {
			if c|caseBit != folded {
				return string(prefix)
			}
		}
		prefix = append(prefix, folded)
	}
	return string(prefix)
}

func (p *Program) rarestRequiredByte() (rarest byte, found bool) {
	lowest := maxRate
	for number, set := range p.sets {
		if set.size() != 1 || frequency(set) >= lowest {
			continue
		}
		_, required := p.cut(func(_ int32, in instruction) bool { return in.op == consume && int(in.arg) == number })
		if required {
			rarest = set.first()
			lowest = frequency(set)
		}
	}
	return rarest, lowest < maxRate
}

// filterAt returns a filter for the first suitable byte on each path through the program, and those that follow it;
// nil if there is none that is worth its time.
func (p *Program) filterAt(suitable func(pc int32) bool) *shiftOr {
	pcs, complete := p.cut(func(pc int32, in instruction) bool { return in.op == consume && suitable(pc) })
	if !complete {
		return nil
	}
	windows := make([]window, len(pcs))
	for i, pc := range pcs {
		windows[i] = p.windowAt(pc)
	}
	return newShiftOr(windows)
}

// windowAt returns the bytes that a match may have from an instruction on.
func (p *Program) windowAt(pc int32) (w window) {
	for pcs := []int32{pc}; w.length < windowSize; w.length++ {
		var following []int32
		var set ByteSet
		ends := false
		p.walk(pcs, func(_ int32, in instruction) bool {
			ends = ends || in.op == accept
			if in.op == consume {
				set = set.or(p.sets[in.arg])
				following = append(following, in.next)
			}
			return in.op != consume
		})
		if ends {
			break
		}
		w.sets[w.length] = set
		pcs = following
	}
	return w
}

// frequencies guesses how common each kind of byte is in paths, headers and prose. Only speed depends on it.
var frequencies = []struct {
	bytes ByteSet
	each  float64
}{
	{ByteSet{}.not(), 0.001},
	{setOf("az"), 0.012},
	{setOf("aaeeiinorthhllcd"), 0.03},
	{setOf("  //"), 0.06},
	{setOf("09,.%&==__"), 0.01},
	{setOf("AZ:;\x80\xbf\xe0\xef"), 0.003},
}

// frequency guesses the share of a subject's bytes that are in set.
func frequency(set ByteSet) (share float64) {
	for _, f := range frequencies {
		share += f.each * float64(set.and(f.bytes).size())
	}
	return min(share, 1)
}
