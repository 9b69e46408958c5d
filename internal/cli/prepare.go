package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/edge/edge/internal/edge"
)

// undoLog holds what takes back each change to the process, in the order that they were made.
type undoLog []func()

func (u *undoLog) add(undo func()) { *u = append(*u, undo) }

func (u undoLog) rollBack() {
	for _, undo := range slices.Backward(u) {
		undo()
	}
}

// prepare sets the process up as a configuration asks. It is the last step of a start or reload that can fail,
// and if it does, it takes its own changes back.
func (p *process) prepare(wanted edge.Process) error {
	var undo undoLog
	err := p.applySettings(wanted, &undo)
	if err != nil {
		undo.rollBack()
	}
	return err
}

func (p *process) applySettings(wanted edge.Process, undo *undoLog) error {
	if err := raiseFileLimit(uint64(wanted.FileLimit), undo); err != nil {
		fmt.Fprintf(p.options.Stderr, "edge: [alert] raising the limit on open files to %d: %v\n",
			wanted.FileLimit, err)
	}
	if err := setEnvironment(wanted.Environment, undo); err != nil {
		return err
	}
	if err := changeDirectory(wanted.Directory, undo); err != nil {
		return err
	}
	if err := p.movePIDFile(wanted.PIDFile, undo); err != nil {
		return err
	}
	return p.changeUser(wanted) // last, since it cannot be undone and the others may need root
}

func raiseFileLimit(wanted uint64, undo *undoLog) error {
	var old syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &old); err != nil || wanted <= old.Cur {
		return err
	}
	undo.add(func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &old) }) // lowering is always allowed
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: wanted, Max: max(old.Max, wanted)})
}

func setEnvironment(variables []string, undo *undoLog) error {
	for _, variable := range variables {
		name, value, hasValue := strings.Cut(variable, "=")
		if !hasValue {
			continue
		}
		if old, wasSet := os.LookupEnv(name); wasSet {
			undo.add(func() { _ = os.Setenv(name, old) })
		} else {
			undo.add(func() { _ = os.Unsetenv(name) })
		}
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

func changeDirectory(dir string, undo *undoLog) error {
	if dir == "" {
		return nil
	}
	if old, err := os.Getwd(); err == nil { // one that has been removed cannot be returned to
		undo.add(func() { _ = os.Chdir(old) })
	}
	return os.Chdir(dir)
}

func (p *process) movePIDFile(path string, undo *undoLog) error {
	old := p.pidFile
	if path == old {
		return nil
	}
	if err := p.writePIDFile(path); err != nil {
		return err
	}
	removePIDFile(old, os.Getpid())
	p.pidFile = path
	undo.add(func() {
		removePIDFile(path, os.Getpid())
		p.pidFile = old
		if old == "" { // the start has failed
			return
		}
		if err := p.writePIDFile(old); err != nil {
			fmt.Fprintf(p.options.Stderr, "edge: [alert] %v\n", err)
		}
	})
	return nil
}
