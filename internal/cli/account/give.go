package account

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/modapi"
)

// maxDepth is more than the levels of a cache.
const maxDepth = 4

// Give makes the account the owner of a file or a directory, if that exists and is no link.
func (a *Account) Give(path string) error {
	p, err := a.resolve(path, false)
	defer p.close()
	if err != nil || p.special || p.planted {
		return nil
	}
	if err := a.giveAt(p.dir, &p.dirInfo, p.name, nil, 0); err != nil {
		return fmt.Errorf("giving %s to %s: %w", path, a.Name, err)
	}
	return nil
}

// Provide makes a directory if it is missing, and gives it to the account together with the server's files in it.
// Unless thorough, it takes a directory that the account owns to hold nothing of another's.
func (a *Account) Provide(d modapi.Directory, thorough bool) error {
	if err := a.provide(d, thorough); err != nil {
		return fmt.Errorf("giving %s to %s: %w", d.Path, a.Name, err)
	}
	return nil
}

func (a *Account) provide(d modapi.Directory, thorough bool) error {
	p, err := a.resolve(d.Path, true)
	defer p.close()
	if err != nil || p.special {
		return err
	}
	if !p.planted {
		if err := unix.Mkdirat(p.dir, p.name, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	err = p.enter(p.name, a)
	switch {
	case p.planted && (err != nil || !a.owns(&p.dirInfo)):
		return ErrPlanted
	case err != nil:
		return err
	case a.owns(&p.dirInfo) && !thorough:
		return nil
	}
	isShared, err := a.giveEntries(p.dir, &p.dirInfo, &d, maxDepth)
	if err != nil || a.owns(&p.dirInfo) || isShared && !d.Exclusive || p.dirInfo.Mode&unix.S_ISVTX != 0 {
		return err
	}
	return unix.Fchown(p.dir, a.UID, -1)
}

// giveEntries gives away the server's files in a directory, and reports whether there are others.
func (a *Account) giveEntries(dir int, info *unix.Stat_t, d *modapi.Directory, depth int) (isShared bool, err error) {
	listing, err := unix.Openat(dir, ".", openDirectory, 0)
	if err != nil {
		return false, err
	}
	file := os.NewFile(uintptr(listing), d.Path)
	defer file.Close()
	for {
		names, end := file.Readdirnames(1024)
		if end != nil {
			return isShared, nil
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" }) {
			if d.Files == nil || !d.Files.MatchString(name) {
				isShared = true
			} else if err := a.giveAt(dir, info, name, d, depth-1); err != nil {
				return isShared, err
			}
		}
	}
}

// giveAt gives a directory away after its entries, so that the account cannot change them meanwhile.
func (a *Account) giveAt(dir int, dirInfo *unix.Stat_t, name string, d *modapi.Directory, depth int) error {
	var entry unix.Stat_t
	if unix.Fstatat(dir, name, &entry, unix.AT_SYMLINK_NOFOLLOW) != nil ||
		!isKind(&entry, unix.S_IFDIR) && (!isKind(&entry, unix.S_IFREG) || a.owns(&entry)) {
		return nil
	}
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // it has gone, or has become a link
	}
	defer func() { _ = unix.Close(fd) }()
	if err := unix.Fstat(fd, &entry); err != nil {
		return err
	}
	isDirectory := isKind(&entry, unix.S_IFDIR)
	if isDirectory && depth > 0 {
		if _, err := a.giveEntries(fd, &entry, d, depth); err != nil {
			return err
		}
	}
	mayBePlanted := !isKind(&entry, unix.S_IFREG) || entry.Nlink > 1 && a.may(dirInfo, unix.W_OK)
	if a.owns(&entry) || !isDirectory && mayBePlanted {
		return nil
	}
	return unix.Fchown(fd, a.UID, -1)
}
