package pcre

import (
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/base/cputime"
	"github.com/edge/edge/internal/testkit/busy"
)

func TestAWaitForAProcessorIsNotBacktracking(t *testing.T) {
	re, err := Compile(`^(?:(?=a)a*?b|a)*c`, 0)
	if err != nil {
		t.Fatal(err)
	}
	// The subject grows until its match takes more than one turn on the processor.
	subject := "ac"
	match := func() {
		if groups, err := re.Find(subject, 0); groups == nil {
			t.Fatalf("%d bytes: %v", len(subject), err)
		}
	}
	for cputime.Of(match) < 30*time.Millisecond {
		subject = strings.Repeat("a", len(subject)/8+1) + subject
	}
	busy.Processor(t, 20)
	match()
}
