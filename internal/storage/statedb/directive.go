package statedb

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/plugin"
)

// Directive is state_path. The module that lists it must run [Setup].
var Directive = plugin.Setting("state_path", "DIR", "state", plugin.ParseText,
	"The directory for what must outlive a restart, such as totals. It is opened only if something needs it.").
	Within(plugin.HTTP)

// Setup keeps an open store open through a configuration that does not need it,
// because the next may, while the requests of an earlier one still hold its lock.
func Setup(c plugin.Config) error {
	c.AfterParse(func() error {
		s := Of(c)
		c.OnStart(func() error { return s.checkPlace(c) }) // before anything makes the file
		// Once root's rights are given up, a reload that brings the first need may be unable to make the directory.
		if _, at := Directive.Find(c.HTTP()); at.Block.Context() == plugin.HTTP {
			c.OnStart(func() error { return at.Place(s.MakeDir(c)) })
		}
		return nil
	})
	return nil
}

// Of returns the store of a configuration that has been parsed. It is the same one after a reload.
func Of(c plugin.Config) *Store {
	dir := filepath.Clean(c.WritePath(Directive.Get(c.HTTP())))
	fresh := New(dir)
	fresh.noSync = simhook.Of(c) != nil
	return plugin.Keep(c, "state_path "+dir, func(old *Store) *Store { return cmp.Or(old, fresh) })
}

// Start opens the store for a configuration that needs it. It belongs in [plugin.Config.OnStart].
func (s *Store) Start(c plugin.Config) error {
	err := s.MakeDir(c)
	if err == nil {
		err = s.Open()
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; state_path must be a directory that the server's user can write", err)
	}
	c.Writes(s.Path())
	return err
}

// MakeDir makes the directory, if it is missing. It belongs in [plugin.Config.OnStart].
func (s *Store) MakeDir(c plugin.Config) error {
	if _, err := os.Stat(s.dir); err == nil {
		return nil // and is not handed over, since it may be such as /var/lib
	}
	c.Writes(s.dir)
	if err := os.MkdirAll(filepath.Dir(s.dir), 0o755); err != nil {
		return err
	}
	return os.Mkdir(s.dir, 0o700)
}
