package process

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

// Main is the main function of a benchmark. It parses the flags, and calls run with a context that ends on INT or
// TERM. If run fails, it prints the error after the benchmark's name, and exits with status 1.
func Main(name string, run func(context.Context) error) {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// EdgeFlag declares the flag -edge. [Workspace] and [EnsureEdge] fill it in if it is not given.
func EdgeFlag() *string {
	return flag.String("edge", "", "the edge `binary`; by default, one is built")
}

// Workspace makes a temporary directory under parent, or the system's if that is "", and calls [EnsureEdge] for it.
func Workspace(
	ctx context.Context, parent string, binary *string, buildFlags ...string,
) (dir string, remove func(), err error) {
	dir, err = os.MkdirTemp(parent, "edge-benchmark")
	if err != nil {
		return "", nil, err
	}
	remove = func() { _ = os.RemoveAll(dir) }
	err = os.Chmod(dir, 0o755) // nginx's worker may run as another user
	if err == nil {
		err = EnsureEdge(ctx, dir, binary, buildFlags...)
	}
	if err != nil {
		remove()
		return "", nil, err
	}
	return dir, remove, nil
}

// EnsureEdge builds edge in dir and sets *binary to its path, unless *binary names one already.
func EnsureEdge(ctx context.Context, dir string, binary *string, buildFlags ...string) error {
	if *binary != "" {
		return nil
	}
	*binary = filepath.Join(dir, "edge")
	args := append([]string{"build", "-o", *binary}, buildFlags...)
	return Command(ctx, "go", append(args, "github.com/edge/edge/cmd/edge")...).Run()
}
