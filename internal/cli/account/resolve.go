package account

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxLinks      = 40
	openDirectory = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
)

// standardDevices are harmless whoever links to them, as nginx's image does its logs.
var standardDevices = []string{"/dev/stdout", "/dev/stderr", "/dev/null"}

// place is where a path leads: a name that is no link, in an open directory.
type place struct {
	dir     int
	dirInfo unix.Stat_t
	name    string
	// special says that name is a whole path among the kernel's own links, which only the kernel can follow.
	special bool
	planted bool // a link on the way may be the account's work
	private bool // a directory on the way is closed to the account
}

func (p *place) close() { _ = unix.Close(p.dir) }

func (p *place) enter(name string, a *Account) error {
	next, err := unix.Openat(p.dir, name, openDirectory, 0)
	if err != nil {
		return err
	}
	p.close()
	p.dir = next
	err = unix.Fstat(next, &p.dirInfo)
	p.private = p.private || !a.may(&p.dirInfo, unix.X_OK)
	return err
}

func namesOf(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(name string) bool { return name == "" })
}

// resolve follows an absolute path. With makeParents, it makes the directories that are missing on the way.
// The place must be closed, even with an error.
func (a *Account) resolve(path string, makeParents bool) (*place, error) {
	p := &place{dir: unix.AT_FDCWD}
	var rest []string
	for range maxLinks {
		whole := strings.Join(append([]string{path}, rest...), "/")
		if slices.Contains(standardDevices, whole) ||
			!p.planted && (strings.HasPrefix(whole, "/proc/") || strings.HasPrefix(whole, "/dev/fd/")) {
			p.name = whole
			p.special = true
			return p, nil
		}
		if strings.HasPrefix(path, "/") {
			if err := p.enter("/", a); err != nil {
				return p, err
			}
		}
		var err error
		path, rest, err = a.walk(p, namesOf(whole), makeParents)
		if err != nil || path == "" {
			return p, err
		}
	}
	return p, unix.ELOOP
}

// walk goes down names until the last, or until a link. Then it returns the link's target, and the names after it.
func (a *Account) walk(p *place, names []string, makeParents bool) (target string, rest []string, err error) {
	p.name = "."
	for i, name := range names {
		var entry unix.Stat_t
		err := unix.Fstatat(p.dir, name, &entry, unix.AT_SYMLINK_NOFOLLOW)
		if err == nil && isKind(&entry, unix.S_IFLNK) {
			p.planted = p.planted || a.couldPlant(&p.dirInfo, &entry)
			text := make([]byte, unix.PathMax)
			n, err := unix.Readlinkat(p.dir, name, text)
			return string(text[:max(n, 0)]), names[i+1:], err
		}
		if i == len(names)-1 {
			p.name = name
			break
		}
		made := errors.Is(err, unix.ENOENT) && makeParents && !p.planted && unix.Mkdirat(p.dir, name, 0o755) == nil
		if made && !a.may(&p.dirInfo, unix.W_OK) {
			_ = unix.Fchmodat(p.dir, name, 0o755, 0) // whatever the umask
		}
		if err := p.enter(name, a); err != nil {
			return "", nil, err
		}
	}
	return "", nil, nil
}
