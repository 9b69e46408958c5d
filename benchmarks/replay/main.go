// Command replay checks what "edge replay" promises: the refusals of a live run
// within 1%, 200,000 lines a second, and ten million lines in the memory of one million.
// It exits 1 if a promise is missed.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/edge/edge/benchmarks/internal/process"
)

var (
	only   = flag.String("only", "", "run only the checks whose name holds this `text`: live, speed or memory")
	binary = process.EdgeFlag()
	keep   = flag.String("keep", "", "write the logs and configurations to this `directory`, and leave them")
)

type bench struct {
	ctx context.Context
	dir string
}

func main() { process.Main("replay", run) }

func run(ctx context.Context) error {
	b := &bench{ctx, *keep}
	if b.dir == "" {
		dir, remove, err := process.Workspace(ctx, "", binary)
		if err != nil {
			return err
		}
		defer remove()
		b.dir = dir
	} else if err := process.EnsureEdge(ctx, b.dir, binary); err != nil {
		return err
	}
	var err error
	for _, check := range []struct {
		name string
		run  func() error
	}{{"live", b.live}, {"speed", b.speed}, {"memory", b.memory}} {
		if strings.Contains(check.name, *only) {
			err = errors.Join(err, check.run())
		}
	}
	return err
}

// result is a replay's totals, and what it cost.
type result struct {
	Requests, Refused int64
	wall, cpu         time.Duration
	peak              int64 // resident bytes
}

func (b *bench) replay(prefix, conf, log string, stdin io.Reader) (r result, err error) {
	var out bytes.Buffer
	command := process.Command(b.ctx, *binary, "replay", "--json", "-p", prefix, "-c", conf, log)
	command.Stdin = stdin
	command.Stdout = &out
	began := time.Now()
	if err := command.Run(); err != nil {
		return r, err
	}
	state := command.ProcessState
	r.wall = time.Since(began)
	r.cpu = state.UserTime() + state.SystemTime()
	r.peak = state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		r.peak <<= 10
	}
	return r, json.Unmarshal(out.Bytes(), &r)
}
