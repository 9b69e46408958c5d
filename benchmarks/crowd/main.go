// Command crowd shows how edge's own process bears a crowd: one that would take ten times its memory,
// a flood that saturates its processor, and as many waiters as it has files for.
// benchmarks/README.md describes the method. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"time"

	"github.com/edge/edge/benchmarks/internal/process"
)

var (
	edgePath = process.EdgeFlag()
	cpuLimit = flag.String("cpu", "80%", "the limit on the processor")
	length   = flag.Duration("time", 8*time.Second, "how long each flood lasts")
	waiters  = flag.Int("waiters", 100_000, "connections that wait, if the limit on files allows")
	only     = flag.String("only", "", "run only the crowds for memory whose names match this `pattern`")
	bound    = flag.String("bound", "--data=536870912", "what prlimit allows edge in those")
)

func main() { process.Main("crowd", run) }

func run(ctx context.Context) error {
	dir, remove, err := process.Workspace(ctx, "", edgePath)
	if err != nil {
		return err
	}
	defer remove()
	if *only != "" {
		return memoryCrowds(ctx, dir)
	}
	if err := errors.Join(memoryCrowds(ctx, dir), floods(ctx, dir)); err != nil {
		return err
	}
	return errors.Join(queue(ctx, dir, "at a gate", narrowSite), queue(ctx, dir, "in a leaky bucket", leakySite))
}

// start runs edge on one core, so that the clients have the others.
func start(ctx context.Context, dir, site string) (*process.Server, error) {
	config := `daemon off; pid edge.pid; error_log error.log; events { worker_connections 1000000; }
		http { access_log off; keepalive_requests 1000000; ` + site + ` }`
	return process.Start(dir, map[string]string{"edge.conf": config}, func(prefix string) *exec.Cmd {
		command := process.Command(ctx, *edgePath, "-p", prefix, "-c", "edge.conf", "-e", "error.log")
		command.Env = append(os.Environ(), "GOMAXPROCS=1")
		return command
	})
}
