// Sale checks the queue's promises on real processes, over loopback, and measures it.
//
//	go run ./benchmarks/sale [flags] [buyers] [crash] [crash-redis] [rate] [backlog]
//
// It needs redis-server for buyers and crash-redis, and Linux. It fails if a promise is broken.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"time"

	"github.com/edge/edge/benchmarks/internal/process"
)

var (
	binary       = process.EdgeFlag()
	parent       = flag.String("dir", "", "a directory on the disk to measure; the system's temporary one by default")
	buyers       = flag.Int("buyers", 50_000, "the buyers of 100 items")
	kills        = flag.Int("kills", 50, "the processes killed on each store")
	seed         = flag.Uint64("seed", 1, "of the moments and victims of the kills")
	duration     = flag.Duration("duration", 5*time.Second, "of each measurement of a rate")
	backlog      = flag.Int("backlog", 1_000_000, "the requests in the backlog")
	trialTimeout = flag.Duration("timeout", 10*time.Minute, "of each trial")
)

type trial struct {
	name string
	run  func(*environment) error
}

var trials = []trial{
	{"buyers", sellOut},
	{"crash", func(s *environment) error { return crash(s, false) }},
	{"crash-redis", func(s *environment) error { return crash(s, true) }},
	{"rate", measureRates},
	{"backlog", measureBacklog},
}

func main() { process.Main("sale", run) }

func run(ctx context.Context) error {
	chosen := flag.Args()
	for _, name := range chosen {
		if !slices.ContainsFunc(trials, func(t trial) bool { return t.name == name }) {
			return fmt.Errorf("unknown trial %q", name)
		}
	}
	dir, remove, err := process.Workspace(ctx, *parent, binary)
	if err != nil {
		return err
	}
	defer remove()
	for _, t := range trials {
		if len(chosen) == 0 || slices.Contains(chosen, t.name) {
			fmt.Println("#", t.name)
			if failure := runTrial(ctx, dir, t.run); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", t.name, failure))
			}
		}
	}
	return err
}
