package edge

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/descriptors"
	"github.com/edge/edge/internal/base/headroom"
	"github.com/edge/edge/internal/nginxconf"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

// Options is all that a server takes from its surroundings.
type Options struct {
	Prefix   string // what relative paths start from
	File     string // the main configuration file
	Globals  string // more main-level directives
	ErrorLog string // used if the configuration names none; "" is Stderr
	Modules  []plugin.Module
	Clock    plugin.Clock
	Network  Network
	// Memory, if given, has requests shed and connections closed before it runs out.
	Memory *headroom.Gauge
	// Descriptors, if given, does the same for open files.
	Descriptors *descriptors.Gauge
	// Piped is the text of File, if that can be read only once; see [Options.ReadPipe].
	Piped *string
	// DefaultPrefix says that nobody chose Prefix, and it is the working directory.
	DefaultPrefix bool
	// Embedded says that the process is another program's, so the directives that would change it are refused.
	Embedded bool
	// Middleware gives the servers that have no listen directive to [Server.ServeEmbedded].
	Middleware bool
	// AwaitTurn, if given, runs when the first configuration has loaded and has its listeners, and before it opens
	// anything else.
	AwaitTurn func() error
	// Prepare, if given, runs when a configuration has opened all it needs, and before it serves.
	Prepare func(Process) error
	// Files is nil unless the process starts as root and becomes another user.
	Files  Files
	Stdout io.Writer
	Stderr io.Writer
}

func (o *Options) path(path string) string { return resolve(o.Prefix, path) }

// ReadPipe keeps the main file's text if it comes from a pipe or standard input, since it is read more than once.
func (o *Options) ReadPipe() error {
	path := o.path(o.File)
	info, err := os.Stat(path)
	if err != nil || info.Mode().IsRegular() && !strings.HasPrefix(path, "/dev/fd/") && path != "/dev/stdin" {
		return nil // the load says what is wrong
	}
	text, err := nginxconf.ReadText(path)
	o.Piped = &text
	return err
}

func (o *Options) parse() (*nginxconf.Tree, error) {
	if o.Piped != nil {
		return nginxconf.ParseText(o.files(), o.path(o.File), *o.Piped)
	}
	return nginxconf.ParseFrom(o.files(), o.path(o.File))
}

// Files is how a process that gives up root's rights goes on getting at its files.
type Files interface {
	// Files opens the configuration, secrets and logs with root's rights.
	nginxconf.Files
	// Shorten returns the name by which the process reaches a path, if a directory above that is closed to it.
	Shorten(path string) string
	// Expand undoes Shorten, wherever a text has its names.
	Expand(text string) string
}

type ownFiles struct{ nginxconf.OwnFiles }

func (ownFiles) Shorten(path string) string { return path }
func (ownFiles) Expand(text string) string  { return text }

func (o *Options) files() Files {
	if o.Files == nil {
		return ownFiles{}
	}
	return o.Files
}

// Open opens a secret, a log or the pid file.
func (o *Options) Open(path string, flag int) (*os.File, error) { return o.files().Open(path, flag) }

// expand gives the paths in a message of the error log the names that the operator knows.
func (o *Options) expand(message []byte) []byte {
	if o.Files == nil || !bytes.Contains(message, []byte("/proc/")) {
		return message
	}
	return []byte(o.Files.Expand(string(message)))
}

// resolve keeps a final slash, which matters to alias.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	dir = filepath.Clean(dir)
	if dir == "/" {
		return dir + path
	}
	return dir + "/" + path
}

// Network is where connections come from and go to.
type Network interface {
	plugin.Dialer
	// Listen takes a backlog of 0 for the system's largest.
	Listen(address Address, backlog int) (net.Listener, error)
}

// SystemClock is real time.
type SystemClock struct{}

// wallClock is a recent reading of both of the system's clocks.
var wallClock atomic.Pointer[time.Time]

// Now implements [plugin.Clock]. It reads only the monotonic clock, at half
// the cost of time.Now, and follows the wall clock within a second.
func (SystemClock) Now() time.Time {
	if base := wallClock.Load(); base != nil {
		if elapsed := time.Since(*base); elapsed < time.Second {
			return base.Add(elapsed)
		}
	}
	now := time.Now()
	wallClock.Store(&now)
	return now
}

// AfterFunc implements [plugin.Clock].
func (SystemClock) AfterFunc(d time.Duration, f func()) func() bool {
	timer := time.AfterFunc(d, func() { f() })
	return func() bool {
		stopped := timer.Stop()
		if stopped {
			f = nil // the runtime keeps a stopped timer for a while, and f may hold a whole retired configuration
		}
		return stopped
	}
}

// SystemNetwork is the machine's network.
type SystemNetwork struct{}

// DialContext implements [plugin.Dialer].
func (SystemNetwork) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return sockets.Dial(ctx, network, address)
}

// LookupHost implements [plugin.Dialer].
func (SystemNetwork) LookupHost(ctx context.Context, host string) ([]string, error) {
	return net.DefaultResolver.LookupHost(ctx, host)
}

// Listen implements [Network].
func (SystemNetwork) Listen(address Address, backlog int) (net.Listener, error) {
	return sockets.Listen(address.Network, address.Name, backlog, address.Options)
}
