package statedb

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/plugin"
)

// essential is the first statement of a configuration that keeps stock or orders on disk.
var essential = modapi.NewPerConfig[*plugin.Statement]()

// Essential is [Of] for a statement that keeps stock or orders. Its configuration is refused where it would silently
// start without those that it stored before.
func Essential(s *plugin.Statement) *Store {
	first := essential.Get(s.Config())
	*first = cmp.Or(*first, s)
	return Of(s.Config())
}

// place is the directory in which the running configuration keeps stock or orders; "" if it has none.
type place struct{ dir string }

func (s *Store) checkPlace(c plugin.Config) error {
	at := *essential.Get(c)
	if at == nil || simhook.Of(c) != nil {
		return nil
	}
	running := plugin.Keep(c, "place of stock and orders", func(old *place) *place { return cmp.Or(old, new(place)) })
	modapi.ConfigOf(c).OnCommit(func() { running.dir = s.dir })
	switch {
	case s.Locked() || s.Exists():
		return nil
	case running.dir != "" && running.dir != s.dir:
		return at.Errorf("the new state_path has no %s, so stock would be sold again and queued orders forgotten; "+
			"stop edge, move %s to %s, and start it", fileName, running.dir, s.dir)
	case followsWorkingDirectory(c):
		return at.Errorf("%s does not exist, and the same command would look elsewhere from another directory, and "+
			"sell the stock again; give -p, as in \"-p %s\" or the directory that edge ran in before, "+
			"or make state_path absolute", s.Path(), filepath.Clean(c.Path(".")))
	}
	return nil
}

// followsWorkingDirectory reports whether the same command may have kept its state under another directory.
// The configuration's own directory is taken to be where it always runs, and so is the one above its conf/.
func followsWorkingDirectory(c plugin.Config) bool {
	path := Directive.Get(c.HTTP())
	prefix, confDir := modapi.ConfigOf(c).IncidentalPrefix()
	if prefix == "" || filepath.IsAbs(path) {
		return false
	}
	homes := []string{confDir}
	if filepath.Base(homes[0]) == "conf" {
		homes = append(homes, filepath.Dir(homes[0]))
	}
	hasState := func(home string) bool { return New(filepath.Join(home, path)).Exists() }
	return !slices.Contains(homes, prefix) || slices.ContainsFunc(homes, hasState)
}
