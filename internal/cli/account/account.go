// Package account is what root does with files on behalf of the user that the server becomes.
//
// That user owns the cache and the state, and may own more, so it can plant a link there and wait for root to follow
// it. An [Account] therefore resolves every path itself, a name at a time (resolve.go), and works on descriptors.
// It opens logs and keys (open.go), and hands over what the server writes (give.go). [Shortcuts] let the server reach
// its own files below a private directory, such as root's home.
package account

import (
	"errors"
	"fmt"
	"os/user"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Default is the user that root becomes if the configuration names none.
const Default = "nobody"

// overflowID is nobody's on a system that has no list of users, such as a container made from scratch.
const overflowID = 65534

// Account is a user, and the groups that it runs in.
type Account struct {
	Name     string
	UID, GID int
	Groups   []int
}

// Lookup finds a user. A group of "" is the user's own.
func Lookup(name, group string) (*Account, error) {
	found, err := user.Lookup(name)
	if err != nil && name == Default && group == "" {
		return &Account{name, overflowID, overflowID, []int{overflowID}}, nil
	}
	if err != nil {
		return nil, err
	}
	a := &Account{Name: name, UID: number(found.Uid), GID: number(found.Gid)}
	if group != "" {
		named, err := user.LookupGroup(group)
		if err != nil {
			return nil, err
		}
		a.GID = number(named.Gid)
	}
	a.Groups = []int{a.GID}
	others, _ := found.GroupIds() // without them, the process only has fewer rights
	for _, id := range others {
		a.Groups = append(a.Groups, number(id))
	}
	return a, nil
}

func number(id string) int {
	n, _ := strconv.ParseInt(id, 10, 64) // ids are numbers on Unix
	return int(n)
}

// Become makes the process the account's, for good.
func (a *Account) Become() error {
	if err := errors.Join(syscall.Setgroups(a.Groups), syscall.Setgid(a.GID), syscall.Setuid(a.UID)); err != nil {
		return fmt.Errorf("becoming %s: %w", a.Name, err)
	}
	return nil
}

func (a *Account) owns(file *unix.Stat_t) bool { return file.Uid == uint32(a.UID) }

// may reports whether a file's mode gives the account a right, such as unix.W_OK. An owner can give itself any.
func (a *Account) may(file *unix.Stat_t, right uint32) bool {
	mode := uint32(file.Mode) //nolint:unconvert,nolintlint // it is narrower on macOS
	if slices.ContainsFunc(a.Groups, func(id int) bool { return uint32(id) == file.Gid }) {
		mode >>= 3
	}
	return a.owns(file) || mode&right != 0
}

// couldPlant reports whether the account may have put an entry in a directory.
func (a *Account) couldPlant(dir, entry *unix.Stat_t) bool {
	isProtected := dir.Mode&unix.S_ISVTX != 0 && !a.owns(dir) && entry.Nlink == 1 // as in /tmp
	return a.owns(entry) || a.may(dir, unix.W_OK) && !isProtected
}

func isKind(file *unix.Stat_t, kind uint32) bool {
	return uint32(file.Mode)&unix.S_IFMT == kind //nolint:unconvert,nolintlint // it is narrower on macOS
}
