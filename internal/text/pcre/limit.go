package pcre

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/edge/edge/internal/base/cputime"
)

const (
	// maxWork is the processor time of one match, and stands in for PCRE's limit on backtracking.
	maxWork = 200 * time.Millisecond
	// The engine's own timeout is in real time, which may all have gone in waiting for a processor. So a match that
	// has timed out is repeated with its work measured, and given more time for as long as that is under maxWork.
	firstTimeout = maxWork / 4
	lastTimeout  = 30 * time.Second
	// maxMeasured bounds those matches, since each holds a thread. Any more get maxWork of real time.
	maxMeasured = 16
)

var measured atomic.Int32

func compileBacktracking(source string, timeout time.Duration) (*regexp2.Regexp, error) {
	engine, err := regexp2.Compile(source, regexp2.RE2)
	if err == nil {
		engine.MatchTimeout = timeout
	}
	return engine, err
}

// retry repeats a match that has timed out.
func (re *Regexp) retry(match func(*regexp2.Regexp) error) error {
	defer measured.Add(-1)
	crowded := measured.Add(1) > maxMeasured
	for timeout := maxWork; ; timeout *= 2 {
		engine, err := compileBacktracking(re.backtracking.String(), timeout)
		if err != nil {
			return err
		}
		if crowded {
			return match(engine)
		}
		work := cputime.Of(func() { err = match(engine) })
		if !errors.Is(err, regexp2.ErrMatchTimeout) || work >= maxWork || timeout >= lastTimeout {
			return err
		}
	}
}
