// Package busy makes a test's goroutines wait for a processor.
package busy

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// Processor leaves the process one processor until the test ends, and has so many goroutines compete for it. Each
// takes 10 ms or more at a turn. The test must not be parallel.
func Processor(t testing.TB, rivals int) {
	previous := runtime.GOMAXPROCS(1)
	var over atomic.Bool
	var all sync.WaitGroup
	for range rivals {
		all.Go(func() {
			for !over.Load() {
				continue
			}
		})
	}
	t.Cleanup(func() {
		over.Store(true)
		all.Wait()
		runtime.GOMAXPROCS(previous)
	})
}
