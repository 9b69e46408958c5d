package cli

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/logfile"
)

// keeper is a second process, which stays root when the server becomes another user. It does the
// part of nginx's master that needs those rights: it opens the keys and the logs that the
// configuration names, and no other file, and in the end removes the pid file. It sees no request.
type keeper struct {
	command *exec.Cmd
	mu      sync.Mutex
	line    *net.UnixConn
}

// wish is what the server asks. The answer is a descriptor, or the text of an error.
type wish struct {
	Path string
	Flag int
}

func startKeeper(options *edge.Options, pidFile string) (*keeper, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	near, far := os.NewFile(uintptr(pair[0]), "keeper"), os.NewFile(uintptr(pair[1]), "server")
	defer near.Close()
	defer far.Close()
	line, err := net.FileConn(near)
	if err != nil {
		return nil, err
	}
	command := exec.Command(self, "keeper", "-p", options.Prefix, "-c", options.File, "-g", options.Globals, "--", pidFile, options.ErrorLog)
	command.Stdin, command.Stderr = far, os.Stderr
	return &keeper{command: command, line: line.(*net.UnixConn)}, command.Start()
}

func (k *keeper) open(path string, flag int) (*os.File, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := json.NewEncoder(k.line).Encode(wish{path, flag}); err != nil {
		return nil, err
	}
	text, control := make([]byte, 8<<10), make([]byte, syscall.CmsgSpace(4))
	n, controlLength, _, _, err := k.line.ReadMsgUnix(text, control)
	if err != nil {
		return nil, err
	}
	if messages, _ := syscall.ParseSocketControlMessage(control[:controlLength]); len(messages) == 1 {
		if descriptors, _ := syscall.ParseUnixRights(&messages[0]); len(descriptors) == 1 {
			return os.NewFile(uintptr(descriptors[0]), path), nil
		}
	}
	return nil, errors.New(string(text[:n]))
}

func (k *keeper) stop() {
	_ = k.line.Close()
	_ = k.command.Wait()
}

func keeperCommand(options *edge.Options) *cobra.Command {
	return &cobra.Command{
		Use: "keeper PID_FILE ERROR_LOG", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			// It ends with the server, and not with a signal that was sent to both.
			signal.Ignore(syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGINT)
			line, err := net.FileConn(os.Stdin)
			if err != nil {
				return err
			}
			defer removePIDFile(args[0], os.Getppid())
			options.ErrorLog = args[1]
			grantWishes(line.(*net.UnixConn), options)
			return nil
		},
	}
}

func grantWishes(line *net.UnixConn, options *edge.Options) {
	var named edge.Report
	allowed := func(w wish) bool {
		return w.Flag == os.O_RDONLY && slices.Contains(named.Secrets, w.Path) || w.Flag == logfile.Append && slices.Contains(named.Logs, w.Path)
	}
	for wishes, w := json.NewDecoder(line), (wish{}); wishes.Decode(&w) == nil; {
		if !allowed(w) {
			named, _ = edge.Check(options) // the server reports what is wrong with it
		}
		file, err := (*os.File)(nil), error(&fs.PathError{Op: "open", Path: w.Path, Err: fs.ErrPermission})
		if allowed(w) && w.Flag == os.O_RDONLY {
			file, err = os.Open(w.Path)
		} else if allowed(w) {
			// Whoever can write the log's directory could aim a link anywhere.
			file, err = os.OpenFile(w.Path, w.Flag|syscall.O_NOFOLLOW, 0o644)
		}
		if err != nil {
			_, _ = line.Write([]byte(err.Error()))
			continue
		}
		_, _, _ = line.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(file.Fd())), nil)
		_ = file.Close()
	}
}
