// Command speed compares edge with nginx and its Lua module, on one configuration.
//
// The server under test has one core, and wrk and the origin share another.
// Rounds alternate between the servers, and the table gives medians.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	//go:embed server.conf
	serverConfig string
	//go:embed origin.conf
	originConfig string
	//go:embed wrk.lua
	wrkScript []byte
)

var (
	rounds      = flag.Int("rounds", 5, "rounds for each server and workload")
	seconds     = flag.Int("seconds", 3, "length of a round")
	connections = flag.Int("connections", 64, "connections that wrk keeps busy")
	only        = flag.String("only", "", "run only the workloads whose name holds this `text`")
	logLevel    = flag.String("log-level", "crit", "error_log `level`; at error, each refusal and failure writes a line")
	nginx       = flag.String("nginx", "/usr/sbin/nginx", "the nginx `binary`")
	modulesDir  = flag.String("modules", "/usr/lib/nginx/modules", "nginx's module `directory`")
)

const serverCore, loadCore = 0, 1

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "speed:", err)
		os.Exit(1)
	}
}

type bench struct {
	dir     string
	config  string
	servers [2]string // nginx, edge
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for _, tool := range []string{*nginx, "wrk", "taskset"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("%w; on Debian: apt-get install nginx libnginx-mod-http-lua wrk", err)
		}
	}
	if runtime.NumCPU() < 2 || *rounds < 1 || *seconds < 1 {
		return errors.New("it needs two cores, and at least one round of one second")
	}
	dir, err := os.MkdirTemp("", "edge-speed")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{dir: dir, servers: [2]string{*nginx, filepath.Join(dir, "edge")}}
	build := exec.CommandContext(ctx, "go", "build", "-o", b.servers[1], "github.com/edge/edge/cmd/edge")
	build.Stderr = os.Stderr
	if err := errors.Join(build.Run(), os.Chmod(dir, 0o755), os.WriteFile(filepath.Join(dir, "wrk.lua"), wrkScript, 0o644)); err != nil {
		return err
	}

	origin, err := start(ctx, *nginx, dir, originConfig, loadCore)
	if err != nil {
		return err
	}
	defer origin.stop()
	// Below the ephemeral range, so that no connection can be given this port and reach itself.
	const closedPort = "1"
	b.config = strings.NewReplacer(
		"@MODULES@", *modulesDir, "@LOG_LEVEL@", *logLevel, "@ORIGIN@", strconv.Itoa(origin.port), "@CLOSED@", closedPort,
	).Replace(serverConfig)

	fmt.Println("| Workload | CPU ratio, nginx ÷ edge | CPU µs a request | Requests a second | p99 ms | Memory MB |")
	fmt.Println("| --- | --- | --- | --- | --- | --- |")
	for _, w := range workloads {
		if strings.Contains(w.name, *only) {
			if err := b.compare(ctx, w); err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
		}
	}
	fmt.Println("\nPairs are nginx / edge. The ratio is the median of the rounds, with their range.")
	return nil
}

// sample is one round on one server.
type sample struct{ cpuMicros, perSecond, p99Millis, megabytes float64 }

func (b *bench) compare(ctx context.Context, w workload) error {
	var servers [2]*server
	for i, binary := range b.servers {
		s, err := start(ctx, binary, b.dir, b.config, serverCore)
		if err != nil {
			return err
		}
		defer s.stop()
		if err := w.check(s.port); err != nil {
			return fmt.Errorf("%s: %w", filepath.Base(binary), err)
		}
		if _, err := b.measure(ctx, s, w, 1); err != nil { // to warm up
			return err
		}
		servers[i] = s
	}

	var samples [2][]sample
	var ratios []float64
	for round := range *rounds {
		for _, i := range []int{round % 2, 1 - round%2} {
			s, err := b.measure(ctx, servers[i], w, *seconds)
			if err != nil {
				return fmt.Errorf("%s: %w", filepath.Base(b.servers[i]), err)
			}
			samples[i] = append(samples[i], s)
		}
		ratios = append(ratios, samples[0][round].cpuMicros/samples[1][round].cpuMicros)
	}
	pair := func(decimals int, of func(sample) float64) string {
		var medians [2]float64
		for i := range samples {
			var values []float64
			for _, s := range samples[i] {
				values = append(values, of(s))
			}
			medians[i] = median(values)
		}
		return fmt.Sprintf("%.*f / %.*f", decimals, medians[0], decimals, medians[1])
	}
	fmt.Printf("| %s | %.2f (%.2f–%.2f) | %s | %s | %s | %s |\n", w.name, median(ratios), slices.Min(ratios), slices.Max(ratios),
		pair(1, func(s sample) float64 { return s.cpuMicros }), pair(0, func(s sample) float64 { return s.perSecond }),
		pair(2, func(s sample) float64 { return s.p99Millis }), pair(0, func(s sample) float64 { return s.megabytes }))
	return nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (b *bench) measure(ctx context.Context, s *server, w workload, seconds int) (sample, error) {
	before, err := s.usage()
	if err != nil {
		return sample{}, err
	}
	output, err := pinned(ctx, loadCore, "wrk", "-t1", "-c"+strconv.Itoa(*connections), "-d"+strconv.Itoa(seconds),
		"-H", "X-Token: "+w.token, "-s", filepath.Join(b.dir, "wrk.lua"), w.url(s.port), "--", strconv.Itoa(w.keys)).Output()
	if err != nil {
		return sample{}, fmt.Errorf("wrk: %w", err)
	}
	after, err := s.usage()
	if err != nil {
		return sample{}, err
	}
	var load struct{ Requests, Microseconds, P99, Refused, Failed float64 }
	if err := json.Unmarshal(output[max(bytes.LastIndexByte(output, '{'), 0):], &load); err != nil {
		return sample{}, fmt.Errorf("reading wrk's output: %w", err)
	}
	// At 1r/m, one request a minute passes the limit.
	passed, mustPass := load.Requests-load.Refused, w.status == http.StatusOK
	if load.Failed > 0 || mustPass && load.Refused > 0 || !mustPass && passed > 1+float64(seconds)/60 {
		return sample{}, fmt.Errorf("of %.0f requests, %.0f were refused and %.0f failed", load.Requests, load.Refused, load.Failed)
	}
	return sample{
		cpuMicros: float64((after.cpu-before.cpu)/time.Microsecond) / load.Requests,
		perSecond: load.Requests / load.Microseconds * 1e6,
		p99Millis: load.P99 / 1000,
		megabytes: float64(after.memory) / (1 << 20),
	}, nil
}
