package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/plugin"
)

// stopGrace is how long TERM lets requests finish. Container runtimes stop with
// TERM, and an order cut off at the gateway has still been placed.
const stopGrace = 3 * time.Second

var signals = map[string]syscall.Signal{
	"reload": syscall.SIGHUP, "reopen": syscall.SIGUSR1, "quit": syscall.SIGQUIT, "stop": syscall.SIGTERM,
}

func sendSignal(options *edge.Options, name string) error {
	sig, err := plugin.OneOf(signals)(name)
	if err != nil {
		return fmt.Errorf("-s: %w", err)
	}
	// The server would refuse a bad configuration too, but only its log would say so.
	if sig == syscall.SIGHUP {
		if _, err := edge.Check(options); err != nil {
			return err
		}
	}
	path, err := edge.PIDFile(options)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("is edge running? %w", err)
	}
	pid, err := plugin.NumberIn(1, 1<<30)(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("%s holds no process id", path)
	}
	if err := syscall.Kill(pid, sig); err != nil {
		return fmt.Errorf("signalling process %d, from %s: %w", pid, path, err)
	}
	return nil
}

// process is a server, and what it has set up in the operating system.
type process struct {
	*edge.Server
	options *edge.Options
	pidFile string
	user    string // that it became
	keeper  *keeper
}

func serve(options *edge.Options) error {
	received := make(chan os.Signal, 8)
	signal.Notify(received, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGINT)
	defer signal.Stop(received)
	signal.Ignore(syscall.SIGPIPE) // or a log reader's leaving would end the server

	p := &process{options: options}
	options.Prepare = p.prepare
	defer p.cleanUp()
	var err error
	if collectingLess(func() { p.Server, err = edge.Start(options) }); err != nil {
		return err
	}
	for sig := range received {
		switch sig {
		case syscall.SIGHUP:
			p.reload()
		case syscall.SIGUSR1:
			p.Reopen()
		case syscall.SIGQUIT:
			p.stop(p.Process().ShutdownTimeout, received)
			return nil
		default:
			p.stop(stopGrace, received)
			return nil
		}
	}
	return nil
}

// collectingLess is for a load while nothing is served. Nearly all that it allocates stays, so collections would only cost time.
func collectingLess(load func()) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	load()
}

func (p *process) reload() {
	if err := p.Reload(); err != nil {
		p.Logf(plugin.Emerg, "the old configuration stays: %v", err)
	} else {
		p.Logf(plugin.Notice, "reloaded the configuration")
	}
}

func (p *process) prepare(wanted edge.Process) error {
	if err := raiseFileLimit(uint64(wanted.FileLimit)); err != nil {
		fmt.Fprintf(p.options.Stderr, "edge: [alert] raising the limit on open files to %d: %v\n", wanted.FileLimit, err)
	}
	for _, variable := range wanted.Environment {
		if name, value, found := strings.Cut(variable, "="); found {
			if err := os.Setenv(name, value); err != nil {
				return err
			}
		}
	}
	if err := os.Chdir(wanted.Directory); wanted.Directory != "" && err != nil {
		return err
	}
	if err := p.writePIDFile(wanted); err != nil {
		return err
	}
	return p.changeUser(wanted)
}

func (p *process) cleanUp() {
	if removePIDFile(p.pidFile, os.Getpid()); p.keeper != nil {
		p.keeper.stop()
	}
}

func (p *process) writePIDFile(wanted edge.Process) error {
	if wanted.PIDFile == p.pidFile {
		return nil
	}
	text := []byte(strconv.Itoa(os.Getpid()) + "\n")
	if err := errors.Join(os.MkdirAll(filepath.Dir(wanted.PIDFile), 0o755), os.WriteFile(wanted.PIDFile, text, 0o644)); err != nil {
		return fmt.Errorf("writing the pid file: %w", err)
	}
	removePIDFile(p.pidFile, os.Getpid())
	p.pidFile = wanted.PIDFile
	return nil
}

// removePIDFile leaves a file that a successor has written meanwhile, and a device such as /dev/null.
func removePIDFile(path string, pid int) {
	if text, err := os.ReadFile(path); err == nil && strings.TrimSpace(string(text)) == strconv.Itoa(pid) {
		_ = os.Remove(path) // after "user", only the keeper may be able to
	}
}

func raiseFileLimit(wanted uint64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil || wanted <= limit.Cur {
		return err
	}
	limit.Cur, limit.Max = wanted, max(limit.Max, wanted)
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}

// stop waits for requests in progress, for ever if grace is 0, but not past a further TERM or INT.
func (p *process) stop(grace time.Duration, received <-chan os.Signal) {
	p.Logf(plugin.Notice, "stopping")
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if grace > 0 {
		defer time.AfterFunc(grace, cancel).Stop()
	}
	go func() {
		for {
			select {
			case sig := <-received:
				if sig == syscall.SIGTERM || sig == syscall.SIGINT {
					cancel()
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	p.Shutdown(ctx)
}
