package luavm

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// command is a shell that a script has started. As in OpenResty, waiting for it holds the worker.
type command struct {
	*exec.Cmd
	ended chan struct{}
}

func (vm *VM) newCommand(line string) *command {
	c := &command{exec.Command("/bin/sh", "-c", line), make(chan struct{})}
	c.Dir = vm.Path(".")
	c.Stdout = os.Stdout
	c.Stderr = os.Stderr
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if vm.Confine != nil {
		c.Err = syscall.EPERM
	}
	return c
}

func (c *command) start() error {
	err := c.Start()
	if err == nil {
		go func() {
			_ = c.Wait() // how it ended is in ProcessState
			close(c.ended)
		}()
	}
	return err
}

// kill ends the shell and what it has started.
func (c *command) kill() {
	select {
	case <-c.ended: // its number may be another's by now
	default:
		_ = syscall.Kill(-c.Process.Pid, syscall.SIGKILL) // it may have just ended
	}
}

func (vm *VM) await(l *lua.LState, c *command) {
	vm.task.chargeWait(func(left time.Duration) {
		select {
		case <-c.ended:
		case <-time.After(left):
			c.kill()
			vm.stopForTimeout(l)
		}
	})
}

// execute returns the status as wait(2) gives it: 256 for "exit 1".
func (vm *VM) execute(l *lua.LState) int {
	if isNil(l.Get(1)) {
		return push(l, integer(1)) // there is a shell
	}
	c := vm.newCommand(checkText(l, 1))
	if c.start() != nil {
		return push(l, integer(-1))
	}
	vm.await(l, c)
	return push(l, lua.LNumber(c.ProcessState.Sys().(syscall.WaitStatus)))
}

func (io *files) popen(l *lua.LState) int {
	line := checkText(l, 1)
	mode := optText(l, 2, "r")
	if mode != "r" && mode != "w" {
		return pushFileResult(l, syscall.EINVAL, line)
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return pushFileResult(l, err, line)
	}
	c := io.vm.newCommand(line)
	if mode == "w" {
		ours, theirs = theirs, ours // the script writes, and the command reads
		c.Stdin = theirs
	} else {
		c.Stdout = theirs
	}
	defer theirs.Close()
	if err := c.start(); err != nil {
		_ = ours.Close() // it was never used
		return pushFileResult(l, err, line)
	}
	return push(l, io.wrap(&file{File: ours, command: c}))
}
