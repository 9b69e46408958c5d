package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/edge/edge/benchmarks/internal/process"
)

// record runs each workload on an edge that profiles itself, and merges the profiles into path.
func (b *bench) record(ctx context.Context, path string) error {
	args := []string{"tool", "pprof", "-proto", "-output", path}
	for i, w := range chosen(slices.Concat(headline, others)) {
		part := filepath.Join(b.dir, fmt.Sprintf("%d.pprof", i))
		if err := b.recordOne(ctx, w, part); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		args = append(args, part)
	}
	return process.Command(ctx, "go", args...).Run()
}

func (b *bench) recordOne(ctx context.Context, w workload, path string) error {
	if err := os.Setenv("EDGE_PROFILE", path); err != nil {
		return err
	}
	if err := b.writeRequests(w); err != nil {
		return err
	}
	s, err := b.launch(ctx, false, w.setting)
	if err != nil {
		return err
	}
	defer s.Stop()
	if err := w.check(s.Port); err != nil {
		return err
	}
	if _, err := b.measure(ctx, s, w, 5**seconds); err != nil {
		return err
	}
	if err := s.Command.Process.Signal(syscall.SIGWINCH); err != nil {
		return err
	}
	return s.Command.Wait()
}
