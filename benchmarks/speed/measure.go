package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/edge/edge/benchmarks/internal/process"
)

// sample is one round on one server.
type sample struct{ cpuMicros, perSecond, p99Millis, megabytes float64 }

// launch starts the peer, or edge, for a workload.
func (b *bench) launch(ctx context.Context, isPeer bool, s setting) (*process.Server, error) {
	cores, _ := s.cores()
	switch {
	case !isPeer || s.alone:
		return start(ctx, b.edge, b.dir, s.fill(b.config), cores, nil)
	case *peerEdge != "":
		return start(ctx, *peerEdge, b.dir, s.fill(b.config), cores, nil)
	}
	return start(ctx, *nginx, b.dir, s.fill(b.config), cores, b.nginxFiles)
}

var contenders = [2]string{"the peer", "edge"}

// compare prints a workload's row, and returns its ratio.
func (b *bench) compare(ctx context.Context, w workload) (float64, error) {
	if err := b.writeRequests(w); err != nil {
		return 0, err
	}
	loads := [2]workload{w.forPeer(), w}
	var servers [2]*process.Server
	for i, w := range loads {
		s, err := b.launch(ctx, i == 0, w.setting)
		if err != nil {
			return 0, err
		}
		defer s.Stop()
		if err := w.check(s.Port); err != nil {
			return 0, fmt.Errorf("%s: %w", contenders[i], err)
		}
		if _, err := b.measure(ctx, s, w, 1); err != nil { // to warm up
			return 0, err
		}
		servers[i] = s
	}

	var samples [2][]sample
	var ratios []float64
	for round := range *rounds {
		for _, i := range []int{round % 2, 1 - round%2} {
			s, err := b.measure(ctx, servers[i], loads[i], *seconds)
			if err != nil {
				return 0, fmt.Errorf("%s: %w", contenders[i], err)
			}
			samples[i] = append(samples[i], s)
		}
		ratios = append(ratios, samples[0][round].cpuMicros/samples[1][round].cpuMicros)
	}
	slices.Sort(ratios)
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
	fmt.Printf("| %s | %.2f (%.2f–%.2f) | %s | %s | %s | %s |\n",
		w.name, median(ratios), ratios[len(ratios)/4], ratios[len(ratios)*3/4],
		pair(1, func(s sample) float64 { return s.cpuMicros }), pair(0, func(s sample) float64 { return s.perSecond }),
		pair(2, func(s sample) float64 { return s.p99Millis }), pair(0, func(s sample) float64 { return s.megabytes }))
	return median(ratios), nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (b *bench) measure(ctx context.Context, s *process.Server, w workload, seconds int) (sample, error) {
	_ = os.Truncate(filepath.Join(s.Dir, "access.log"), 0) // if there is one; it grows by 20 MB a second
	before, err := usageOf(s)
	if err != nil {
		return sample{}, err
	}
	drive := b.wrk
	if w.http2 {
		drive = b.h2load
	}
	load, err := drive(ctx, w, s.Port, seconds)
	if err != nil {
		return sample{}, err
	}
	after, err := usageOf(s)
	if err != nil {
		return sample{}, err
	}
	// At 1r/m, one request a minute passes the limit.
	passed := load.Requests - load.Refused
	mustPass := w.status == http.StatusOK
	if load.Failed > 0 || mustPass && load.Refused > 0 || !mustPass && passed > 1+float64(seconds)/60 {
		return sample{},
			fmt.Errorf("of %.0f requests, %.0f were refused and %.0f failed", load.Requests, load.Refused, load.Failed)
	}
	return sample{
		cpuMicros: float64((after.cpu-before.cpu)/time.Microsecond) / load.Requests,
		perSecond: load.Requests / load.Microseconds * 1e6,
		p99Millis: load.P99 / 1000,
		megabytes: float64(after.memory) / (1 << 20),
	}, nil
}
