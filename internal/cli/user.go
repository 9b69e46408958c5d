package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/cli/account"
	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/plugin"
)

const wayBack = `to stay root, write "user root;"`

// privileges is how a process that starts as root and becomes another user gets at its files: at first by itself,
// and then through the helper. It implements [edge.Files].
type privileges struct {
	account.Shortcuts
	root   *rootService
	helper *privilegedHelper // nil while the process is root
	plan   plan
}

// planUser runs before the first load. If the process is to become another user, it hands over the directories that
// the configuration writes.
func (p *process) planUser() error {
	if os.Geteuid() != 0 {
		return nil
	}
	p.beganAsRoot = true
	wanted, err := edge.UserOf(p.options)
	if err != nil {
		return nil // the load says what is wrong, or else changeUser does
	}
	p.user = cmp.Or(wanted.User, account.Default)
	p.account, err = account.Lookup(p.user, wanted.Group)
	if err != nil || p.account.UID == 0 {
		return err
	}
	p.privileges = &privileges{root: newRootService(*p.options, p.account)}
	p.options.Files = p.privileges
	p.options.Network = privilegedNetwork{p.options.Network, p.privileges}
	return p.prepareFiles()
}

// prepareFiles has root read the configuration, and provide what that needs.
func (p *process) prepareFiles() error {
	v := p.privileges
	if v == nil {
		return nil
	}
	var next plan
	if v.helper == nil {
		next = v.root.prepare(true)
	} else if _, err := v.helper.call(helperRequest{Action: prepareAction}, &next); err != nil {
		return err
	}
	if next.Error != "" {
		return errors.New(next.Error)
	}
	v.plan = next
	for _, path := range next.Shortcuts {
		file, err := v.openAsRoot(path, os.O_RDONLY)
		if err == nil {
			err = v.Set(path, file)
		}
		if err != nil {
			v.plan.Warnings = append(v.plan.Warnings, err.Error())
		}
	}
	return nil
}

// changeUser is the last step of a start or a reload.
func (p *process) changeUser(wanted edge.Process) error {
	v := p.privileges
	switch {
	case p.Server == nil && p.beganAsRoot && p.user != cmp.Or(wanted.User, account.Default):
		return errors.New("the configuration changed while it was being read; start edge again")
	case p.account == nil:
		return nil
	case p.Server != nil:
		if p.user != cmp.Or(wanted.User, account.Default) {
			p.Logf(plugin.Warn, "edge stays user %s until it is restarted or upgraded", p.user)
		}
	case v == nil && wanted.Group == "":
	case v == nil:
		return p.account.Become() // root, in another group
	default:
		if err := p.dropPrivileges(wanted.Written); err != nil {
			return fmt.Errorf("%w; %s", err, wayBack)
		}
	}
	if v == nil {
		return nil
	}
	p.leavePrivateTempDir()
	p.warnOfClosedPaths()
	return p.checkDirectories()
}

// leavePrivateTempDir is for a TMPDIR that is root's alone. Without it, temporary files go to /tmp.
func (p *process) leavePrivateTempDir() {
	if errors.Is(unix.Access(os.TempDir(), unix.W_OK|unix.X_OK), fs.ErrPermission) {
		_ = os.Unsetenv("TMPDIR")
	}
}

// warnOfClosedPaths says now what would otherwise first show in a request, perhaps only in an outage.
func (p *process) warnOfClosedPaths() {
	v := p.privileges
	for path, right := range v.plan.Needed {
		if errors.Is(unix.Access(v.Shorten(path), right), fs.ErrPermission) {
			v.plan.Warnings = append(v.plan.Warnings, fmt.Sprintf("user %s cannot read %s, so requests for what is "+
				`there may fail; open it and the directories above it with "chmod o+rX", or %s`, p.user, path, wayBack))
		}
	}
}

// dropPrivileges gives root's rights up for good, after handing over the files that the start has made.
func (p *process) dropPrivileges(written []string) error {
	v := p.privileges
	for _, path := range written {
		if err := p.account.Give(v.Expand(path)); err != nil {
			return err
		}
	}
	helper, err := startHelper(p.options, helperStart{p.launch, p.account, v.root.allowed, p.pidFile, p.options.Piped})
	if err != nil {
		return fmt.Errorf("starting the process that keeps root's rights: %w", err)
	}
	v.helper = helper
	return p.account.Become()
}

func (p *process) checkDirectories() error {
	for _, dir := range p.privileges.plan.Directories {
		if errors.Is(unix.Access(p.privileges.Shorten(dir), unix.X_OK), fs.ErrPermission) {
			return fmt.Errorf("user %s cannot get into %s; choose another directory, or %s", p.user, dir, wayBack)
		}
	}
	return nil
}

func (p *process) logPlanWarnings() {
	if p.privileges != nil {
		for _, warning := range p.privileges.plan.Warnings {
			p.Logf(plugin.Warn, "%s", warning)
		}
	}
}

// provideAfter hands over what a predecessor that is root goes on writing to the cache, once it has ended.
func (p *process) provideAfter(predecessor int) {
	for os.Getppid() == predecessor {
		time.Sleep(100 * time.Millisecond)
	}
	_, _ = p.privileges.helper.call(helperRequest{Action: provideAction}, nil)
}

func (p *process) helper() *privilegedHelper {
	if p.privileges == nil {
		return nil
	}
	return p.privileges.helper
}

// Open implements [edge.Files].
func (v *privileges) Open(path string, flag int) (*os.File, error) {
	path = v.Expand(path)
	if v.helper != nil {
		// What the user may open needs no help, and may have been named since root last looked.
		if file, err := os.OpenFile(path, flag&^os.O_CREATE, 0); err == nil {
			return file, nil
		}
	}
	return v.openAsRoot(path, flag)
}

func (v *privileges) openAsRoot(path string, flag int) (*os.File, error) {
	if v.helper == nil {
		return v.root.account.Open(path, flag)
	}
	file, err := v.helper.call(helperRequest{Action: openAction, Path: path, Flag: flag}, nil)
	if errors.Is(err, errNotNamed) || errors.Is(err, account.ErrPlanted) || errors.Is(err, errNoHelper) {
		if own, ownErr := os.OpenFile(path, flag, 0o644); !errors.Is(ownErr, fs.ErrPermission) {
			return own, ownErr
		}
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return file, nil
}

// Glob implements [edge.Files]. The user's own would pass over a directory that it cannot read, without a word.
func (v *privileges) Glob(pattern string) ([]string, error) {
	if paths, found := v.plan.Globs[pattern]; found {
		return append([]string(nil), paths...), nil
	}
	return filepath.Glob(pattern)
}

// privilegedNetwork has the helper open a socket that the user may not, such as port 443.
type privilegedNetwork struct {
	edge.Network
	privileges *privileges
}

// Listen implements [edge.Network].
func (n privilegedNetwork) Listen(address edge.Address, backlog int) (net.Listener, error) {
	l, err := n.Network.Listen(address, backlog)
	isDenied := errors.Is(err, fs.ErrPermission) || err != nil && address.Network == "unix"
	if !isDenied || n.privileges.helper == nil {
		return l, err
	}
	file, err := n.privileges.helper.call(helperRequest{Action: listenAction, Path: address.Name}, nil)
	if err != nil {
		return nil, err
	}
	return adoptListener(file)
}
