// Command soak runs edge through round after round of faults, under a steady load whose every answer is checked.
// It fails on a crash, an answer for the wrong client, a failure to recover, or growing memory, goroutines or files.
//
// It needs Linux, redis-server, and unshare, with which edge gets a small disk of its own to fill.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/edge/edge/benchmarks/internal/process"
)

var (
	duration = flag.Duration("for", 20*time.Minute, "how long to run, in rounds of about a minute")
	rate     = flag.Int("rate", 200, "requests a second")
	binary   = process.EdgeFlag()
)

func main() { process.Main("soak", run) }

func run(ctx context.Context) error {
	log.SetFlags(0)
	dir, remove, err := process.Workspace(ctx, "", binary)
	if err != nil {
		return err
	}
	if err := soak(ctx, dir); err != nil {
		return fmt.Errorf("FAIL; the logs are under %s\n%w", dir, err)
	}
	fmt.Println("PASS")
	remove()
	return nil
}

func soak(ctx context.Context, dir string) error {
	s, err := newSite(ctx, dir)
	if err != nil {
		return err
	}
	defer s.close()
	c := newLoad(s.address)
	stopLoad := c.start(ctx)
	defer stopLoad()

	fmt.Println("round  requests  goroutines  files  heap MB  resident MB")
	var samples []sample
	for end := time.Now().Add(*duration); time.Now().Before(end); {
		for _, f := range faults {
			if err := f.during(ctx, s); err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
		}
		if err := c.awaitRecovery(ctx); err != nil {
			return err
		}
		now, err := s.sample()
		if err != nil {
			return err
		}
		samples = append(samples, now)
		fmt.Printf("%5d %9d %11.0f %6.0f %8.1f %12.1f\n",
			len(samples), c.total(), now[goroutines], now[files], now[heap]/1e6, now[resident]/1e6)
	}
	stopLoad()
	return errors.Join(c.report(), level(samples), s.quit(), s.checkLog())
}
