package cli

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/plugin"
)

func (p *process) changeUser(wanted edge.Process) error {
	if p.user != "" && p.user != wanted.User {
		p.Logf(plugin.Warn, "edge stays user %s until it is restarted", p.user)
	}
	if wanted.User == "" || os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup(wanted.User)
	if err != nil {
		return err
	}
	group, err := groupID(account, wanted.Group)
	if err != nil {
		return err
	}
	if account.Uid != "0" && p.helper == nil {
		helper, err := startHelper(p.options, p.pidFile, p.launch)
		if err != nil {
			return fmt.Errorf("starting the process that keeps root's rights: %w", err)
		}
		p.helper = helper
		p.user = wanted.User
		p.options.OpenAsRoot = helper.open
	}
	return dropPrivileges(account, group, wanted)
}

// groupID looks up a group by its name; "" is the account's own.
func groupID(account *user.User, name string) (string, error) {
	if name == "" {
		return account.Gid, nil
	}
	group, err := user.LookupGroup(name)
	if err != nil {
		return "", err
	}
	return group.Gid, nil
}

// dropPrivileges gives root's rights up for good, after handing over what the server must go on writing.
func dropPrivileges(account *user.User, group string, wanted edge.Process) error {
	number := func(id string) int {
		n, _ := strconv.Atoi(id) // ids are numbers on Unix
		return n
	}
	uid := number(account.Uid)
	gid := number(group)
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
