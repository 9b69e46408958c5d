package pcre

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// ErrTooComplex is the error of a match that backtracked too much. It leaves out the subject, which is a client's.
var ErrTooComplex = errors.New("the regular expression backtracks too much")

// Search finds many matches in one subject, which it prepares only once.
type Search struct {
	*Regexp
	Subject string

	runes  []rune
	starts []int32 // of each rune, and of the end; nil if runes are bytes
}

// runeOf gives a byte past ASCII a private-use rune, which is no letter and has no other case.
func runeOf(c byte) rune {
	if c < utf8.RuneSelf {
		return rune(c)
	}
	return 0xE000 + rune(c)
}

// byteRunes reads a string by runeOf.
type byteRunes string

func (b *byteRunes) ReadRune() (r rune, size int, err error) {
	if *b == "" {
		return 0, 0, io.EOF
	}
	r = runeOf((*b)[0])
	*b = (*b)[1:]
	return r, 1, nil
}

func isASCII[S string | []byte](subject S) bool {
	var all byte
	for i := range len(subject) {
		all |= subject[i]
	}
	return all < utf8.RuneSelf
}

func suitsLinear[S string | []byte](re *Regexp, subject S) bool {
	return re.linear != nil && (!re.seesLastLine || len(subject) == 0 || subject[len(subject)-1] != '\n')
}

func (re *Regexp) runLinear(engine *regexp.Regexp, subject string) []int {
	if re.utf8 || isASCII(subject) {
		return engine.FindStringSubmatchIndex(subject)
	}
	reader := byteRunes(subject)
	return engine.FindReaderSubmatchIndex(&reader)
}

// From is [Regexp.Find].
func (s *Search) From(from int) (groups []int, err error) {
	switch {
	case from > len(s.Subject):
		return nil, nil
	case from == 0 && suitsLinear(s.Regexp, s.Subject):
		return s.runLinear(s.linear, s.Subject), nil
	}
	groups, err = s.backtrack(from)
	if groups != nil && s.longest != nil {
		if longer := s.runLinear(s.longest, s.Subject[groups[0]:]); longer != nil {
			groups[1] = max(groups[1], groups[0]+longer[1])
		}
	}
	return groups, err
}

func (s *Search) prepare() {
	s.runes = make([]rune, 0, len(s.Subject))
	if !s.utf8 {
		for i := range len(s.Subject) {
			s.runes = append(s.runes, runeOf(s.Subject[i]))
		}
		return
	}
	for start, r := range s.Subject {
		s.runes = append(s.runes, r)
		s.starts = append(s.starts, int32(start))
	}
	s.starts = append(s.starts, int32(len(s.Subject)))
}

func (s *Search) offset(runeIndex int) int {
	if s.starts == nil {
		return runeIndex
	}
	return int(s.starts[runeIndex])
}

func (s *Search) backtrack(from int) (groups []int, err error) {
	if s.runes == nil {
		s.prepare()
	}
	if s.starts != nil {
		from, _ = slices.BinarySearch(s.starts, int32(from))
	}
	groups, err = s.runBacktracking(s.backtracking, from)
	if errors.Is(err, regexp2.ErrMatchTimeout) {
		err = s.retry(func(engine *regexp2.Regexp) (err error) {
			groups, err = s.runBacktracking(engine, from)
			return err
		})
	}
	if err != nil {
		return nil, ErrTooComplex
	}
	return groups, nil
}

func (s *Search) runBacktracking(engine *regexp2.Regexp, from int) (groups []int, err error) {
	err = engine.FindRunesMatches(s.runes, from, func(match regexp2.MatchView) bool {
		groups = make([]int, 0, 2*len(s.names))
		for i := range s.names {
			if start, length, ok := match.GroupRange(i); ok {
				groups = append(groups, s.offset(start), s.offset(start+length))
			} else {
				groups = append(groups, -1, -1)
			}
		}
		if start, _, ok := match.GroupRange(len(s.names)); ok && s.movesStart {
			groups[0] = min(max(groups[0], s.offset(start)), groups[1])
		}
		return false
	})
	return groups, err
}
