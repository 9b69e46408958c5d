package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/plugin"
)

var signals = map[string]syscall.Signal{
	"reload": syscall.SIGHUP, "reopen": syscall.SIGUSR1, "upgrade": syscall.SIGUSR2, "quit": syscall.SIGQUIT,
	"stop": syscall.SIGTERM,
}

func catchSignals() chan os.Signal {
	received := make(chan os.Signal, 8)
	signal.Notify(received, syscall.SIGINT)
	for _, sig := range signals {
		signal.Notify(received, sig)
	}
	return received
}

func sendSignal(options *edge.Options, name string) error {
	sig, err := plugin.OneOf(signals)(name)
	if err != nil {
		return fmt.Errorf("-s: %w", err)
	}
	// The server would refuse a bad configuration too, but only its log would say so.
	if sig == syscall.SIGHUP || sig == syscall.SIGUSR2 {
		if _, err := edge.Check(options); err != nil {
			return err
		}
	}
	path, err := edge.PIDFile(options)
	if err != nil {
		return err
	}
	pid, err := readPIDFile(path)
	if err != nil {
		return err
	}
	if err := syscall.Kill(pid, sig); err != nil {
		return fmt.Errorf("signalling process %d, from %s: %w", pid, path, err)
	}
	if sig == syscall.SIGUSR2 {
		return awaitSuccessor(path, pid)
	}
	return nil
}

func awaitSuccessor(pidFile string, old int) error {
	for end := time.Now().Add(2 * startTimeout); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		if pid, err := readPIDFile(pidFile); err == nil && pid != old {
			return nil
		}
	}
	return errors.New("no new process has taken over yet; the error log says why")
}
