package statedb

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/modapi"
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
		s := kept(c)
		c.OnStart(func() error { return s.checkPlace(c) }) // before anything makes the file
		return nil
	})
	return nil
}

var fileNames = regexp.MustCompile(`^(edge\.db|edge\.totals|total-[0-9a-f]{32}\.json)(\.new[0-9]+)?$`)

// Of returns the store of a configuration that has been parsed, and that needs it. It is the same one after a reload.
func Of(c plugin.Config) *Store {
	s := kept(c)
	modapi.ConfigOf(c).WritesDirectory(modapi.Directory{Path: s.dir, Files: fileNames})
	return s
}

func kept(c plugin.Config) *Store {
	dir := filepath.Clean(c.WritePath(Directive.Get(c.HTTP())))
	fresh := New(dir)
	fresh.noSync = simhook.Of(c) != nil
	return plugin.Keep(c, "state_path "+dir, func(old *Store) *Store { return cmp.Or(old, fresh) })
}

// Start opens the store for a configuration that needs it. It belongs in [plugin.Config.OnStart].
func (s *Store) Start(c plugin.Config) error {
	err := s.makeDir()
	if err == nil {
		err = s.Open()
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; state_path must be a directory that the server's user can write", err)
	}
	c.Writes(s.Path())
	return err
}

func (s *Store) makeDir() error {
	if _, err := disk.Stat(s.dir); err == nil || errors.Is(err, disk.ErrHung) && s.Locked() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(s.dir), 0o755); err != nil {
		return err
	}
	return os.Mkdir(s.dir, 0o700)
}
