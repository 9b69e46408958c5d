package pcre

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/edge/edge/internal/text/pcre/linear"
)

// ErrTooComplex is the error of a match that backtracked too much. It leaves out the subject, which is a client's.
var ErrTooComplex = errors.New("the regular expression backtracks too much")

// Search finds many matches in one subject, which it prepares only once.
type Search struct {
	*Regexp
	Subject string

	repaired  string // in UTF-8 mode, Subject with strayByte in place of what is malformed; "" until it is needed
	malformed bool
	*decoded
}

// decoded is a subject as the backtracking engine reads it.
type decoded struct {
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

// IsMalformed reports whether the pattern reads UTF-8 and the subject is not that.
func (s *Search) IsMalformed() bool {
	s.text()
	return s.malformed
}

// text returns the subject as the linear engine reads it.
func (s *Search) text() string {
	if !s.utf8 {
		return s.Subject
	}
	if s.repaired == "" {
		s.repair()
	}
	return s.repaired
}

func (s *Search) repair() {
	s.repaired = s.Subject
	s.malformed = !utf8.ValidString(s.Subject)
	if !s.malformed {
		return
	}
	repaired := []byte(s.Subject)
	for at, r := range s.Subject {
		if r == utf8.RuneError && !strings.HasPrefix(s.Subject[at:], string(utf8.RuneError)) {
			repaired[at] = strayByte
		}
	}
	s.repaired = string(repaired)
}

// From is [Regexp.Find]. It overwrites buffer if that has room, and a slow search calls poll now and then.
func (s *Search) From(from int, buffer []int, poll linear.Poll) (groups []int, err error) {
	text := s.text()
	for s.utf8 && from < len(text) && !utf8.RuneStart(text[from]) {
		from++
	}
	if from > len(text) {
		return nil, nil
	}
	if s.backtracking == nil {
		groups = s.linear.Find(text, from, buffer, poll)
		return groups[:min(len(groups), 2*len(s.names))], nil // a longest match has no groups
	}
	if s.linear != nil {
		earliest, possible := s.linear.Match(text, from, poll)
		if !possible {
			return nil, nil
		}
		if !s.seesFrom {
			from = earliest
		}
	}
	return s.backtrack(from)
}

func (s *Search) prepare() {
	s.decoded = &decoded{runes: make([]rune, 0, len(s.Subject))}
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
	if s.decoded == nil {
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
