package cli

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"github.com/edge/edge/internal/edge"
)

// become gives root's rights up for good, after handing over what the server must go on writing.
func become(wanted edge.Process) error {
	account, err := user.Lookup(wanted.User)
	if err != nil {
		return err
	}
	group := account.Gid
	if wanted.Group != "" {
		found, err := user.LookupGroup(wanted.Group)
		if err != nil {
			return err
		}
		group = found.Gid
	}
	number := func(id string) int {
		n, _ := strconv.Atoi(id) // ids are numbers on Unix
		return n
	}
	uid, gid := number(account.Uid), number(group)
	groups := []int{gid}
	others, _ := account.GroupIds() // without them, the process only has fewer rights
	for _, id := range others {
		groups = append(groups, number(id))
	}
	for _, path := range wanted.Written {
		// Never through a link, which whoever can write its directory could have aimed anywhere.
		if info, err := os.Lstat(path); uid != 0 && err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			if err := os.Lchown(path, uid, -1); err != nil {
				return err
			}
		}
	}
	if err := errors.Join(syscall.Setgroups(groups), syscall.Setgid(gid), syscall.Setuid(uid)); err != nil {
		return fmt.Errorf("becoming %s: %w", wanted.User, err)
	}
	return nil
}
