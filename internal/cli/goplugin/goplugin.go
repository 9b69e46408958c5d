// Package goplugin opens Go plugins for load_module. Go refuses one that was not built exactly as edge was, and says
// little about why, so [Open] compares the two builds and names the differences.
package goplugin

import (
	"errors"
	"fmt"
	"os"
	goplugin "plugin"
	"runtime/debug"
	"sync"

	"github.com/edge/edge/plugin"
)

// opened holds the [os.FileInfo] of each path, as it was when it was first loaded.
var opened sync.Map

// modules holds what each path gave. Go resolves the path anew each time, which the server's user may be unable to.
var modules sync.Map

// Open returns the variable Module of a plugin.
func Open(path string, built *debug.BuildInfo) (*plugin.Module, error) {
	host, ok := debug.ReadBuildInfo()
	if !ok {
		return nil, errors.New("this edge was not built as a Go module, so it loads no plugins")
	}
	if err := compatible(host, built); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	now, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if first, again := opened.LoadOrStore(path, now); again && !unchanged(first.(os.FileInfo), now) {
		return nil,
			fmt.Errorf("%s has changed, and Go cannot unload a plugin; use \"edge -s upgrade\", or restart", path)
	}
	if module, found := modules.Load(path); found {
		return module.(*plugin.Module), nil
	}
	library, err := goplugin.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, rebuild)
	}
	symbol, _ := library.Lookup("Module")
	module, ok := symbol.(*plugin.Module)
	if !ok {
		return nil, fmt.Errorf("%s has no \"var Module plugin.Module\" in its package main", path)
	}
	modules.Store(path, module)
	return module, nil
}

func unchanged(a, b os.FileInfo) bool { return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) }
