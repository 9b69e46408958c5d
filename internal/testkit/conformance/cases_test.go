package conformance

import (
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// TestCases plays the cases on fake time and the network in memory, where every time is exact.
func TestCases(t *testing.T) {
	for _, c := range casesIn(t, "*") {
		t.Run(c.testName(), func(t *testing.T) {
			if c.needsRedis() { // a real server needs real time
				t.Parallel()
				newRealTimeRunner(t).run(c)
				return
			}
			edgetest.Run(t, func(w *edgetest.World) { newMemoryRunner(w).run(c) })
		})
	}
}

// TestCasesOverLoopback plays them on real sockets, which alone reach epoll, parking, batched writes and sendfile.
func TestCasesOverLoopback(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has all of 127.0.0.0/8, and can reserve a port")
	}
	cases := slices.DeleteFunc(casesIn(t, "*"), func(c testCase) bool { return c.Refused != "" })
	runConcurrently(t, cases, func(t *testing.T, c testCase) { newLoopbackRunner(t).run(c) })
}

// concurrentCases is not tied to the number of cores, as t.Parallel is, because cases on real time mostly sleep.
const concurrentCases = 8

func runConcurrently(t *testing.T, cases []testCase, run func(*testing.T, testCase)) {
	var group errgroup.Group
	group.SetLimit(concurrentCases)
	for _, c := range cases {
		group.Go(func() error {
			t.Run(c.testName(), func(t *testing.T) { run(t, c) })
			return nil
		})
	}
	_ = group.Wait() // failures go to t
}
