package cli

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/edge"
)

var fileName = regexp.MustCompile(`[\w.-]+`)

// namedInPrefix returns a test of whether the configuration may use an entry of the prefix. Its text counts too,
// because a path with a variable, or in Lua, is resolved only in a request. Any Lua file may be required.
func (r *rootService) namedInPrefix(report *edge.Report) func(entry string) bool {
	named := map[string]bool{}
	for path := range r.asked {
		if below, err := filepath.Rel(r.options.Prefix, path); err == nil {
			entry, _, _ := strings.Cut(below, "/")
			named[entry] = true
		}
	}
	for _, source := range report.Sources {
		for _, name := range fileName.FindAllString(source.Text, -1) {
			named[name] = true
		}
	}
	return func(entry string) bool { return named[entry] || hasLua(filepath.Join(r.options.Prefix, entry)) }
}

// maxSearched bounds the search of one directory, which may be anything in a home.
const maxSearched = 1000

// hasLua reports whether a path is a Lua file, or a directory with one.
func hasLua(path string) (found bool) {
	searched := 0
	_ = filepath.WalkDir(path, func(below string, _ fs.DirEntry, _ error) error {
		searched++
		found = filepath.Ext(below) == ".lua"
		if found || searched == maxSearched {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// neededByUser returns the named paths that exist, and that root does not open for the server.
func (r *rootService) neededByUser(report *edge.Report) map[string]uint32 {
	others := map[string]bool{r.options.Prefix: true}
	for _, path := range slices.Concat(report.Secrets, report.Logs) {
		others[filepath.Clean(path)] = true
	}
	needed := map[string]uint32{}
	for path := range r.asked {
		if others[path] || filepath.Ext(path) == ".so" { // a plugin is loaded by root
			continue
		}
		switch info, err := disk.Stat(path); {
		case err != nil:
		case info.IsDir():
			needed[path] = unix.X_OK
		default:
			needed[path] = unix.R_OK
		}
	}
	return needed
}
