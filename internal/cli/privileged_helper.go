package cli

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/storage/logfile"
)

// privilegedHelper is a second process, which stays root when the server becomes another user. It does the part of
// nginx's master that needs those rights: it opens the keys and the logs that the configuration names, and
// no other file, starts a successor as the server was started, and in the end removes the pid file. It sees no request.
type privilegedHelper struct {
	command *exec.Cmd
	mu      sync.Mutex
	conn    ipcConn
}

// helperRequest is what the server asks. The answer is the text of an error, or is empty and may have a descriptor.
type helperRequest struct {
	Path                          string
	Flag                          int
	StartSuccessor, KillSuccessor bool
}

func startHelper(options *edge.Options, pidFile string, successor launchSpec) (*privilegedHelper, error) {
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
		pidFile, options.ErrorLog)
	command.ExtraFiles = []*os.File{far}
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	if err := command.Start(); err != nil {
		return nil, err
	}
	// This alone is said while the server is still root, and so can be trusted.
	return &privilegedHelper{command: command, conn: line}, line.send(successor, nil)
}

func (k *privilegedHelper) call(w helperRequest) (*os.File, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.conn.send(w, nil); err != nil {
		return nil, err
	}
	var refusal string
	file, err := k.conn.receive(&refusal)
	switch {
	case err != nil:
		return nil, err
	case refusal != "":
		return nil, errors.New(refusal)
	case file == nil && !w.KillSuccessor:
		return nil, syscall.EMFILE
	}
	return file, nil
}

func (k *privilegedHelper) open(path string, flag int) (*os.File, error) {
	return k.call(helperRequest{Path: path, Flag: flag})
}

// startSuccessor is [launchSpec.start] as root.
func (k *privilegedHelper) startSuccessor() (*os.File, func(), error) {
	end, err := k.call(helperRequest{StartSuccessor: true})
	return end, func() { _, _ = k.call(helperRequest{KillSuccessor: true}) }, err
}

func (k *privilegedHelper) stop() {
	_ = k.conn.Close()
	_ = k.command.Wait()
}

func helperCommand(options *edge.Options) *cobra.Command {
	return &cobra.Command{
		Use: "keeper PID_FILE ERROR_LOG", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			catchSignals() // it ends with the server, and not with a signal that was sent to both
			server, err := newIPCConn(os.NewFile(3, "line"))
			if err != nil {
				return err
			}
			defer removePIDFile(args[0], os.Getppid())
			options.ErrorLog = args[1]
			r := &helperServer{options: options, killSuccessor: func() {}}
			if _, err := server.receive(&r.successor); err != nil {
				return err
			}
			r.serve(server)
			return nil
		},
	}
}

// helperServer is the helper's own side.
type helperServer struct {
	options       *edge.Options
	allowed       edge.Report
	successor     launchSpec
	killSuccessor func()
}

func (r *helperServer) serve(server ipcConn) {
	for {
		var w helperRequest
		if _, err := server.receive(&w); err != nil {
			return
		}
		switch file, err := r.handle(w); {
		case err != nil:
			_ = server.send(err.Error(), nil)
		case file == nil:
			_ = server.send("", nil)
		default:
			_ = server.send("", file)
			_ = file.Close()
		}
	}
}

func (r *helperServer) handle(w helperRequest) (*os.File, error) {
	if w.StartSuccessor || w.KillSuccessor {
		r.killSuccessor()
		if w.KillSuccessor {
			return nil, nil
		}
		end, kill, err := r.successor.start()
		if err == nil {
			r.killSuccessor = sync.OnceFunc(kill)
		}
		return end, err
	}
	if !r.allows(w) {
		r.allowed, _ = edge.Check(r.options) // the server reports what is wrong with it
	}
	switch {
	case !r.allows(w):
		return nil, &fs.PathError{Op: "open", Path: w.Path, Err: fs.ErrPermission}
	case w.Flag == os.O_RDONLY:
		return os.Open(w.Path)
	}
	// Whoever can write the log's directory could aim a link anywhere.
	return os.OpenFile(w.Path, w.Flag|syscall.O_NOFOLLOW, 0o644)
}

func (r *helperServer) allows(w helperRequest) bool {
	return w.Flag == os.O_RDONLY && slices.Contains(r.allowed.Secrets, w.Path) ||
		w.Flag == logfile.Append && slices.Contains(r.allowed.Logs, w.Path)
}
