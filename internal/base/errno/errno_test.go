package errno

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
)

func TestRetryRepeatsOnlyAnInterruptedCall(t *testing.T) {
	for _, last := range []error{nil, syscall.EAGAIN} {
		results := []error{syscall.EINTR, syscall.EINTR, last}
		calls := 0
		got, err := Retry(func() (int, error) {
			calls++
			return calls, results[calls-1]
		})
		if got != len(results) || !errors.Is(err, last) {
			t.Errorf("got call %d and %v, want call %d and %v", got, err, len(results), last)
		}
	}
}

func TestExplain(t *testing.T) {
	if got := Explain(fmt.Errorf("open: %w", syscall.ENOENT)); got != "2: No such file or directory" {
		t.Errorf("got %q", got)
	}
}
