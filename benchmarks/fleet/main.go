// Command fleet checks what edge promises of several nodes that share a Redis, with real
// processes on loopback, and measures what they ask of Redis. It needs redis-server,
// and exits 1 if a promise is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/edge/edge/benchmarks/internal/process"
)

var (
	only   = flag.String("only", "", "run only the checks whose name holds this `text`")
	binary = process.EdgeFlag()
)

// A check returns its figures, and whether they meet its target.
type check func(*fleet) (figures string, met bool)

var checks = []struct {
	name, target string
	run          check
}{
	{"1,000 a second: token", "within 2%, 1 call in 20", thousandASecond("token", 980)},
	{"1,000 a second: leaky", "within 2%, 1 call in 20", thousandASecond("leaky", 980)},
	{"1,000 a second: fixed", "within 2%, 1 call in 20", thousandASecond("fixed", 980)},
	{"1,000 a second: sliding", "at least 90%, 1 call in 20", thousandASecond("sliding", 900)},
	{"a busy key within its limit", "none refused, 1 call in 20", busyKey},
	{"a total of 100", "exactly 100", totalOfAHundred},
	{"a switch reaches three nodes", "under 1 s", switchSpreads},
	{"cost: an idle node", "", idleCost},
	{"cost: a quiet key, token", "Redis counts them all", quietCost("/quiet/token")},
	{"cost: a quiet key, sliding", "Redis counts them all", quietCost("/quiet/sliding")},
	{"cost: a sale from a total", "Redis counts them all", quietCost("/quiet/total")},
	{"cost: a concurrent request", "Redis counts them all", quietCost("/quiet/concurrent")},
	{"Redis frozen", outageTarget, outage("/total", (*fleet).freeze, (*fleet).thaw)},
	{"Redis killed", outageTarget, outage("/unsold", (*fleet).kill, (*fleet).startRedis)},
	// Last, because the others go on counting the fourth node for a while.
	{"four nodes miss one cache key", "1 origin call", oneMiss},
}

func main() { process.Main("fleet", run) }

func run(ctx context.Context) (missed error) {
	dir, remove, err := process.Workspace(ctx, "", binary)
	if err != nil {
		return err
	}
	defer remove()
	f := &fleet{ctx: ctx, dir: dir}
	defer f.stop()
	f.start()

	fmt.Print("| Check | Result | Target |\n| --- | --- | --- |\n")
	for _, c := range checks {
		if f.err != nil || ctx.Err() != nil || !strings.Contains(c.name, *only) {
			continue
		}
		figures, met := c.run(f)
		if !met {
			missed = errors.New("a target was missed")
			c.target = "missed: " + c.target
		}
		fmt.Printf("| %s | %s | %s |\n", c.name, figures, c.target)
	}
	return errors.Join(f.err, ctx.Err(), missed)
}
