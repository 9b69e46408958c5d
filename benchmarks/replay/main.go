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
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/edge/edge/benchmarks/internal/process"
)

var (
	only   = flag.String("only", "", "run only the checks whose name holds this `text`: live, speed or memory")
	binary = flag.String("edge", "", "the edge `binary`; by default, one is built")
	keep   = flag.String("keep", "", "write the logs and configurations to this `directory`, and leave them")
)

type bench struct {
	ctx context.Context
	dir string
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(&bench{ctx, *keep})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

func run(b *bench) (err error) {
	if b.dir == "" {
		b.dir, err = os.MkdirTemp("", "edge-replay")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(b.dir) }()
	}
	if *binary == "" {
		*binary = filepath.Join(b.dir, "edge")
		if err := process.BuildEdge(b.ctx, *binary); err != nil {
			return err
		}
	}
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
