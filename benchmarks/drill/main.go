// Command drill overloads an origin of finite capacity through edge, nginx and HAProxy,
// and reports what the clients got. benchmarks/README.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/benchmarks/internal/process"
)

var (
	scenarioNames = flag.String("scenario", "surge,cold,shift,calm,outage-hang,outage-500,stampede",
		"the scenarios to run; outage means both")
	serverNames = flag.String("server", "edge,nginx,nginx-tuned,haproxy", "the servers to run them on")
	workers     = flag.Int("workers", 16, "requests that the origin works on at once")
	service     = flag.Duration("service", 64*time.Millisecond, "the origin's mean time for a request")
	costName    = flag.String("cost", "varied", "how that time varies: constant, varied, mixed or heavy")
	thrash      = flag.Bool("thrash", false,
		"make the origin slower the more it holds in every scenario, not only in cold")
	nodes    = flag.Int("nodes", 1, "copies of the server that share the origin")
	seed     = flag.Uint64("seed", 1, "seeds the arrivals and their costs")
	parallel = flag.Int("parallel", 1, "runs at a time; each needs about a third of a core")
	svgPath  = flag.String("svg", "", "draw the timelines in this `file`")
	keepDir  = flag.String("keep", "", "keep each result in this `directory`, and do not play those that it has")
	edgePath = process.EdgeFlag()
)

func main() { process.Main("drill", drill) }

func drill(ctx context.Context) error {
	chosen, scenarioErr := choose(scenarios,
		strings.ReplaceAll(*scenarioNames+",", "outage,", "outage-hang,outage-500,"))
	compared, serverErr := choose(servers, *serverNames)
	cost, costErr := choose(costs, *costName)
	if err := errors.Join(scenarioErr, serverErr, costErr); err != nil {
		return err
	}
	if min(*workers, *nodes, *parallel) < 1 || *service < time.Millisecond {
		return errors.New("-workers, -nodes and -parallel must be at least 1, and -service at least 1ms")
	}
	dir, remove, err := process.Workspace(ctx, "", edgePath)
	if err != nil {
		return err
	}
	defer remove()

	base := shape{workers: *workers, service: *service, cost: cost[0], thrash: *thrash}
	fmt.Printf("An origin of %s; clients give up after %v.\n\n", base, base.timeout())
	results := make([][]*run, len(chosen))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(*parallel)
	for i, scenario := range chosen {
		for _, server := range compared {
			r := newRun(scenario, server, base)
			results[i] = append(results[i], r)
			group.Go(func() error {
				if err := r.obtain(ctx, dir); err != nil {
					return fmt.Errorf("%s on %s: %w", scenario, server, err)
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	printTable(results)
	if *svgPath == "" {
		return nil
	}
	return os.WriteFile(*svgPath, draw(results, base), 0o644)
}

// choose returns the items that a list with commas names.
func choose[T fmt.Stringer](all []T, names string) (chosen []T, err error) {
	for name := range strings.SplitSeq(strings.TrimSuffix(names, ","), ",") {
		i := slices.IndexFunc(all, func(item T) bool { return item.String() == name })
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %v", name, all)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// printTable has a row for each figure of each scenario, and a column for each server.
func printTable(results [][]*run) {
	fmt.Print("| Scenario | Figure | Target |")
	for _, r := range results[0] {
		fmt.Printf(" %s |", r.server.title)
	}
	fmt.Println("\n|" + strings.Repeat(" --- |", 3+len(results[0])))
	for _, runs := range results {
		for i, f := range runs[0].Figures {
			fmt.Printf("| %s | %s | %s |", runs[0].scenario, f.Name, f.target())
			for _, r := range runs {
				fmt.Printf(" %s |", r.Figures[i])
			}
			fmt.Println()
		}
	}
	fmt.Println("\n✗ marks a missed target.")
	for _, r := range slices.Concat(results...) {
		if r.Late > 50*time.Millisecond {
			fmt.Printf("The machine was too busy for %s on %s: requests went up to %v late.\n",
				r.scenario, r.server, r.Late.Round(time.Millisecond))
		}
	}
}
