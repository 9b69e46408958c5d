package cli

import (
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/cli/account"
	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/storage/logfile"
)

var errNotNamed = errors.New("permission denied, and the configuration does not name it")

// rootService does with root's rights what a configuration names, and nothing else. It does not trust the server,
// and so reads the configuration itself.
type rootService struct {
	options edge.Options
	account *account.Account
	allowed allowance
	globs   map[string][]string // of the reading in progress
	asked   map[string]bool     // the paths that it has resolved
}

// allowance is all that the configurations so far have named. A mistake in the one on disk takes nothing from it.
type allowance struct {
	Read, Append, PIDFiles map[string]bool
	Sockets                map[string]edge.Socket
}

// plan is what root has found in the configuration, and what the server needs to load it as its user.
type plan struct {
	Error       string
	Warnings    []string
	Globs       map[string][]string // the files of each include
	Directories []string            // that are written
	Shortcuts   []string
	Needed      map[string]uint32 // what the server opens by itself, and the right that takes
}

func newRootService(options edge.Options, a *account.Account) *rootService {
	r := &rootService{options: options, account: a, allowed: allowance{
		map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]edge.Socket{},
	}}
	r.options.Files = r
	return r
}

// Open implements [edge.Files], for root's own reading.
func (r *rootService) Open(path string, flag int) (*os.File, error) {
	return r.account.Open(path, flag)
}

// Glob implements [edge.Files].
func (r *rootService) Glob(pattern string) ([]string, error) {
	paths, err := filepath.Glob(pattern)
	r.globs[pattern] = append([]string(nil), paths...)
	return paths, err
}

// Shorten implements [edge.Files].
func (r *rootService) Shorten(path string) string {
	r.asked[filepath.Clean(path)] = true
	return path
}

// Expand implements [edge.Files].
func (*rootService) Expand(text string) string { return text }

// prepare reads the configuration, and hands over the directories that it writes.
func (r *rootService) prepare(thorough bool) plan {
	r.globs = map[string][]string{}
	r.asked = map[string]bool{}
	report, err := edge.Check(&r.options)
	if err != nil {
		return plan{Error: err.Error()}
	}
	p := plan{Globs: r.globs}
	for _, d := range report.Directories {
		err := r.provide(d, thorough)
		if errors.Is(err, disk.ErrHung) {
			p.Warnings = append(p.Warnings, d.Path+": "+err.Error())
			continue
		}
		p.Directories = append(p.Directories, d.Path)
		if errors.Is(err, account.ErrPlanted) {
			return plan{Error: err.Error()}
		} else if err != nil { // such as on a read-only disk; whatever needs the directory says so
			p.Warnings = append(p.Warnings, err.Error())
		}
	}
	p.Shortcuts = r.account.OutOfReach(r.options.Prefix, r.namedInPrefix(&report), p.Directories)
	p.Needed = r.neededByUser(&report)
	for _, source := range report.Sources {
		r.allowed.Read[source.Path] = true
	}
	allow(r.allowed.Read, report.Secrets)
	allow(r.allowed.Read, p.Shortcuts)
	allow(r.allowed.Append, report.Logs)
	r.allowed.PIDFiles[report.PIDFile] = true
	maps.Copy(r.allowed.Sockets, report.Sockets)
	return p
}

// provide gives up on a directory that hangs, unless all its files are to be handed over, which may take long.
func (r *rootService) provide(d modapi.Directory, thorough bool) error {
	if thorough {
		return r.account.Provide(d, true)
	}
	return disk.Do(d.Path, disk.Brief, func() error { return r.account.Provide(d, false) })
}

func allow(allowed map[string]bool, paths []string) {
	for _, path := range paths {
		allowed[path] = true
		allowed[strings.ReplaceAll(path, "/./", "/")] = true // as a shortcut spells it
	}
}

func (r *rootService) open(path string, flag int) (io.Closer, error) {
	if flag == os.O_RDONLY && r.allowed.Read[path] || flag == logfile.Append && r.allowed.Append[path] {
		// A pipe without a reader, or a disk that hangs, must not keep root from the next reload.
		disk.Separate(path)
		return disk.Call(path, disk.Brief, func() (*os.File, error) { return r.account.Open(path, flag) }, disk.Close)
	}
	return nil, errNotNamed
}

func (r *rootService) listen(name string) (io.Closer, error) {
	socket, named := r.allowed.Sockets[name]
	if !named {
		return nil, errNotNamed
	}
	l, err := r.options.Network.Listen(socket.Address, socket.Backlog)
	if unix, ok := l.(*net.UnixListener); ok {
		unix.SetUnlinkOnClose(false)
	}
	return l, err
}
