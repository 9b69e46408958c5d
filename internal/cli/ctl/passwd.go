package ctl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/bcrypt"

	"github.com/edge/edge/internal/ops/users"
)

const minPasswordLength = 8

type passwd struct {
	*client
	role   string
	globs  []string
	remove bool
}

func userCommands(c *client) []*cobra.Command {
	p := &passwd{client: c}
	edit := command("passwd FILE NAME", "Add a user to a users file, or change or remove one", cobra.ExactArgs(2),
		func(args []string) error {
			return p.edit(args[0], args[1])
		})
	edit.Long = edit.Short +
		".\n\nThe new password comes from the terminal, standard input or --password-file. No server needs to run."
	edit.Flags().StringVar(&p.role, "role", "", "viewer, operator or admin; a new user needs one")
	edit.Flags().StringSliceVar(&p.globs, "switches", nil,
		"the `patterns` of the switches that an operator may set, such as 'promo_*,reviews'")
	edit.Flags().BoolVar(&p.remove, "delete", false, "remove the user")
	edit.MarkFlagsMutuallyExclusive("delete", "role")
	edit.MarkFlagsMutuallyExclusive("delete", "switches")
	return []*cobra.Command{edit}
}

func (p *passwd) edit(path, name string) error {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	all, err := users.Parse(path, content)
	user, known := all[name]
	switch {
	case err != nil:
		return err
	case p.remove && !known:
		return fmt.Errorf("%s has no user %q", path, name)
	case p.remove:
		return replaceFile(path, users.Replace(content, name, ""))
	case !known && p.role == "":
		return errors.New("a new user needs --role viewer, operator or admin")
	}
	user, err = p.change(user, name)
	if err != nil {
		return err
	}
	return replaceFile(path, users.Replace(content, name, user.Line()))
}

func (p *passwd) change(user users.User, name string) (_ users.User, err error) {
	user.Name = name
	if p.role != "" {
		user.Role, err = users.ParseRole(p.role)
		if err != nil {
			return user, err
		}
	}
	if p.globs != nil || user.Role != users.Operator {
		user.Globs = p.globs
	}
	password, typed, err := p.readPassword("New password: ")
	if err != nil {
		return user, err
	}
	if len(password) < minPasswordLength {
		return user, fmt.Errorf("a password needs at least %d characters", minPasswordLength)
	}
	if typed {
		if again, _, err := p.readPassword("Again: "); err != nil || again != password {
			return user, cmp.Or(err, errors.New("the two passwords differ"))
		}
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	user.Hash = string(hash)
	return user, cmp.Or(err, user.Validate())
}

// replaceFile is atomic, since a server may be reading.
// A new file is for its owner alone; an old one keeps its mode and owner.
func replaceFile(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	next, err := os.CreateTemp(filepath.Dir(path), ".users")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(next.Name()) }()
	_, err = next.Write(content)
	if old, missing := os.Stat(path); missing == nil {
		owner := old.Sys().(*syscall.Stat_t)
		err = cmp.Or(err, next.Chmod(old.Mode()), next.Chown(int(owner.Uid), int(owner.Gid)))
	}
	err = cmp.Or(err, next.Sync(), next.Close())
	if err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}
