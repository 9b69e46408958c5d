package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/plugin"
)

// upgradeVariable is in a successor's environment, and says that descriptor 3 is the socket to the process that it
// replaces.
// Its value is the version of the protocol on that socket, which each release must go on understanding:
//
//	old: listener (each, with its descriptor), load
//	new: loaded
//	old: start, once it has unlocked the store
//	new: serving
//	old: connection (each, with its descriptor), and then it hangs up
//
// In place of an answer, the new process may say failed. It gives up if the socket closes before start.
const upgradeVariable, upgradeVersion = "EDGE_UPGRADE", "1"

// upgradeMessage is a message of that protocol.
type upgradeMessage struct {
	Step          string         `json:"step"`
	Error         string         `json:"error,omitempty"`
	Listener      string         `json:"listener,omitempty"`
	HandshakeDone bool           `json:"greeted,omitempty"`
	RelayedFrom   netip.AddrPort `json:"relayed_from,omitzero"`
	RelayedTo     netip.AddrPort `json:"relayed_to,omitzero"`
}

const (
	loadTimeout  = time.Minute
	startTimeout = 15 * time.Second // requests may be waiting meanwhile
)

func (l ipcConn) expect(step string) error {
	var r upgradeMessage
	switch _, err := l.receive(&r); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the other process did not say %q in time", step)
	case err != nil:
		return fmt.Errorf("the other process ended before it said %q (%w)", step, err)
	case r.Error != "":
		return errors.New(r.Error)
	case r.Step != step:
		return fmt.Errorf("the other process said %q, and not %q", r.Step, step)
	}
	return nil
}

func (l ipcConn) exchange(step, answer string) error {
	_ = l.send(upgradeMessage{Step: step}, nil) // if it has ended, it may have said why
	return l.expect(answer)
}

// launchSpec is how this process was started, and so how its successor is.
type launchSpec struct {
	Path, Dir string
	Args, Env []string
}

// ownLaunchSpec leaves links in the path alone, since a deployment may aim them at the new binary.
func ownLaunchSpec() launchSpec {
	l := launchSpec{Path: os.Args[0], Args: os.Args, Env: os.Environ()}
	if filepath.Base(l.Path) == l.Path {
		l.Path, _ = exec.LookPath(l.Path) // if it is not found, an upgrade says so
	}
	l.Dir, _ = os.Getwd()
	return l
}

// start returns the near end of the socket to a successor, and what kills that and waits for its end.
func (l launchSpec) start() (*os.File, func(), error) {
	near, far, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	defer far.Close()
	command := &exec.Cmd{
		Path: l.Path, Args: l.Args, Dir: l.Dir, Env: append(l.Env, upgradeVariable+"="+upgradeVersion),
		Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{far},
	}
	if err := command.Start(); err != nil {
		_ = near.Close()
		return nil, nil, err
	}
	return near, func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	}, nil
}

// upgrade has the binary that is now on disk take over. If that fails, this process goes on serving.
func (p *process) upgrade() error {
	if os.Getpid() == 1 {
		return errors.New("edge is process 1, whose end would stop the container; replace the container")
	}
	if p.options.Piped != nil {
		return errors.New("the configuration came from a pipe, which a new process could not read; restart edge")
	}
	start := p.launch.start
	if helper := p.helper(); helper != nil {
		start = helper.startSuccessor
	}
	end, kill, err := start()
	if err != nil {
		return err
	}
	successor, err := newIPCConn(end)
	if err != nil {
		kill()
		return err
	}
	defer successor.Close()
	if err := p.startSuccessor(successor); err != nil {
		kill()
		p.reclaimPIDFile()
		return errors.Join(err, p.CancelHandover())
	}
	p.Logf(plugin.Notice, "the new process has taken over")
	_ = successor.SetDeadline(time.Now().Add(startTimeout))
	p.CompleteHandover(func(w edge.IdleConn) {
		// If this fails, the client finds its idle connection closed, as it may at any time.
		_ = successor.send(upgradeMessage{
			Step: "connection", Listener: w.Listener, HandshakeDone: w.HandshakeDone, RelayedFrom: w.ProxySource,
			RelayedTo: w.ProxyDestination,
		}, w.Socket)
	})
	return nil
}

func (p *process) startSuccessor(successor ipcConn) error {
	_ = successor.SetDeadline(time.Now().Add(loadTimeout))
	for name, l := range p.Listeners() {
		if err := successor.send(upgradeMessage{Step: "listener", Listener: name}, l); err != nil {
			return errors.Join(successor.expect("loaded"), err)
		}
	}
	if err := successor.exchange("load", "loaded"); err != nil {
		return err
	}
	if err := p.PrepareHandover(); err != nil {
		return err
	}
	_ = successor.SetDeadline(time.Now().Add(startTimeout))
	return successor.exchange("start", "serving")
}

// reclaimPIDFile is for a successor that got as far as writing it.
func (p *process) reclaimPIDFile() {
	if pid, err := readPIDFile(p.pidFile); err != nil || pid != os.Getpid() {
		if err := p.writePIDFile(p.pidFile); err != nil {
			p.Logf(plugin.Alert, "%v", err)
		}
	}
}
