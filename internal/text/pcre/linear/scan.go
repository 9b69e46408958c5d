package linear

import "strings"

// A search stops asking the prefilter if, beyond freeSkips times, that has not skipped minSkip bytes on average.
const (
	freeSkips = 8
	minSkip   = 12
)

// scan returns whether there is a match, and an offset before which none begins.
func (p *Program) scan(subject string, from int) (earliest int, outcome state) {
	p.analysis.Do(func() { p.prefilter = newPrefilter(p) })
	earliest = p.earliest(subject, from)
	if earliest < 0 {
		return 0, failed
	}
	return p.currentDFA().scan(p, input{subject, from}, earliest)
}

func (d *dfa) scan(p *Program, in input, at int) (earliest int, outcome state) {
	body := strings.TrimSuffix(in.subject, "\n")
	var stopAt state
	if p.starts != nil {
		stopAt = idleBit
	}
	earliest = at
	skips := 0
	s := d.enter(p, in.context(at))
	for s >= firstRow {
		s, at, earliest = d.run(body, s, at, earliest, stopAt)
		switch {
		case at < len(body):
			s = d.step(p, s, state(d.classes[body[at]]))
		case at < len(in.subject):
			s = d.step(p, s, d.lastNewlineColumn())
		default:
			return earliest, d.step(p, s, d.endColumn())
		}
		at++
		if s < firstRow || s&stopAt == 0 {
			continue
		}
		at = p.starts.next(in.subject, at)
		if at < 0 {
			return 0, failed
		}
		s = d.enter(p, in.context(at))
		skips++
		if skips > freeSkips+(at-in.from)/minSkip {
			stopAt = 0
		}
	}
	return earliest, s
}

// run takes transitions until the next one is unknown, an outcome, or to a state with the bit stopAt. It moves
// earliest to the last offset at which it was idle.
func (d *dfa) run(text string, s state, at, earliest int, stopAt state) (_ state, _, _ int) {
	transitions := *d.table.Load()
	for ; at < len(text); at++ {
		if s&idleBit != 0 {
			earliest = at
		}
		next := transitions[s+state(d.classes[text[at]])].Load()
		if next < firstRow || next&stopAt != 0 {
			break
		}
		s = next
	}
	return s, at, earliest
}
