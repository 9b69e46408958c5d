package cli

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// stopLimit is the longest that the process outlives a TERM or INT. It is less than container runtimes allow.
const stopLimit = 9 * time.Second

// enforceStopLimit ends a process whose start, reload or stop waits for a file system that hangs.
func enforceStopLimit() (cancel func()) {
	received := make(chan os.Signal, 1)
	signal.Notify(received, syscall.SIGTERM, syscall.SIGINT)
	cancelled := make(chan struct{})
	go func() {
		var limit <-chan time.Time
		for signals := received; ; {
			select {
			case <-signals:
				signals = nil
				limit = time.After(stopLimit)
			case <-limit:
				os.Exit(1)
			case <-cancelled:
				return
			}
		}
	}()
	return func() {
		signal.Stop(received)
		close(cancelled)
	}
}
