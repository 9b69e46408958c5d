package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/cli/account"
	"github.com/edge/edge/internal/edge"
)

// privilegedHelper is a second process, which stays root when the server becomes another user. It does the part of
// nginx's master that needs those rights: a [rootService]'s, starting a successor as the server was started, and
// keeping the pid file. It sees no request.
type privilegedHelper struct {
	command *exec.Cmd
	mu      sync.Mutex
	conn    ipcConn
}

// helperStart is all that is said while the server is still root, and so can be trusted.
type helperStart struct {
	Successor launchSpec
	Account   *account.Account
	Allowed   allowance
	PIDFile   string
	Piped     *string
}

// What the server can ask for.
const (
	prepareAction = "prepare"
	provideAction = "provide" // the directories again, thoroughly
	openAction    = "open"
	listenAction  = "listen"
	pidAction     = "pid"
	startAction   = "start" // a successor
	killAction    = "kill"
)

type helperRequest struct {
	Action, Path string
	Flag         int
}

// helperAnswer may come with a descriptor.
type helperAnswer struct {
	Error   string
	Errno   syscall.Errno
	HasFile bool
	Plan    *plan
}

var errNoHelper = errors.New("the process that keeps root's rights does not answer; restart edge")

func startHelper(options *edge.Options, start helperStart) (*privilegedHelper, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	line, err := newIPCConn(near)
	if err != nil {
		return nil, err
	}
	command := exec.Command(self, "keeper", "-p", options.Prefix, "-c", options.File, "-g", options.Globals, "--",
		options.ErrorLog)
	command.ExtraFiles = []*os.File{far}
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	if err := command.Start(); err != nil {
		return nil, err
	}
	return &privilegedHelper{command: command, conn: line}, line.send(start, nil)
}

// call fills in found, if the answer has a plan.
func (k *privilegedHelper) call(request helperRequest, found *plan) (*os.File, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	answer := helperAnswer{Plan: found}
	var file *os.File
	err := k.conn.send(request, nil)
	if err == nil {
		file, err = k.conn.receive(&answer)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errNoHelper, err)
	case answer.Errno != 0:
		return nil, answer.Errno
	case answer.Error == errNotNamed.Error():
		return nil, errNotNamed
	case answer.Error == account.ErrPlanted.Error():
		return nil, account.ErrPlanted
	case answer.Error == disk.ErrHung.Error():
		return nil, disk.ErrHung
	case answer.Error != "":
		return nil, errors.New(answer.Error)
	case file == nil && answer.HasFile:
		return nil, syscall.EMFILE
	}
	return file, nil
}

// startSuccessor is [launchSpec.start] as root.
func (k *privilegedHelper) startSuccessor() (*os.File, func(), error) {
	end, err := k.call(helperRequest{Action: startAction}, nil)
	return end, func() { _, _ = k.call(helperRequest{Action: killAction}, nil) }, err
}

func (k *privilegedHelper) stop() {
	_ = k.conn.Close()
	_ = k.command.Wait()
}

func helperCommand(options *edge.Options) *cobra.Command {
	return &cobra.Command{
		Use: "keeper ERROR_LOG", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			catchSignals() // it ends with the server, and not with a signal that was sent to both
			syscall.CloseOnExec(3)
			server, err := newIPCConn(os.NewFile(3, "line"))
			if err != nil {
				return err
			}
			options.ErrorLog = args[0]
			h := &helperServer{server: os.Getppid(), killSuccessor: func() {}}
			if _, err := server.receive(&h.helperStart); err != nil {
				return err
			}
			options.Piped = h.Piped
			h.root = newRootService(*options, h.Account)
			h.root.allowed = h.Allowed
			h.serve(server)
			removePIDFile(h.PIDFile, h.server)
			return nil
		},
	}
}

// helperServer is the helper's own side.
type helperServer struct {
	helperStart
	root          *rootService
	server        int // its process id
	killSuccessor func()
}

func (h *helperServer) serve(server ipcConn) {
	for {
		var request helperRequest
		if _, err := server.receive(&request); err != nil {
			return
		}
		var answer helperAnswer
		file, err := h.handle(request, &answer)
		if failed, ok := errors.AsType[*fs.PathError](err); ok && request.Action == openAction {
			err = failed.Err
			answer.Errno, _ = errors.AsType[syscall.Errno](err)
		}
		if err != nil {
			answer.Error = err.Error()
			file = nil
		}
		answer.HasFile = file != nil
		_ = server.send(answer, file)
		if file != nil {
			_ = file.Close()
		}
	}
}

func (h *helperServer) handle(request helperRequest, answer *helperAnswer) (io.Closer, error) {
	switch request.Action {
	case prepareAction, provideAction:
		defer debug.FreeOSMemory()
		found := h.root.prepare(request.Action == provideAction)
		answer.Plan = &found
	case openAction:
		return h.root.open(request.Path, request.Flag)
	case listenAction:
		return h.root.listen(request.Path)
	case pidAction:
		return nil, h.movePIDFile(request.Path)
	case killAction:
		h.killSuccessor()
	case startAction:
		h.killSuccessor()
		end, kill, err := h.Successor.start()
		if err == nil {
			h.killSuccessor = sync.OnceFunc(kill)
		}
		return end, err
	}
	return nil, nil
}

func (h *helperServer) movePIDFile(path string) error {
	if !h.root.allowed.PIDFiles[path] {
		return errNotNamed
	}
	if err := writePIDFile(path, h.server, h.Account.Open); err != nil {
		return err
	}
	if path != h.PIDFile {
		removePIDFile(h.PIDFile, h.server)
	}
	h.PIDFile = path
	return nil
}
