package account

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

// stranger owns nothing here, so these tests need no root.
var stranger = &Account{Name: "stranger", UID: 54321, GID: 54321}

// tree makes directories with those modes, each with a "file" that is its owner's alone and a "public" that is not.
func tree(t *testing.T, modes map[string]os.FileMode) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	for name, mode := range modes {
		dir := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(dir+"/file", nil, 0o600),
			os.WriteFile(dir+"/public", nil, 0o600), os.Chmod(dir+"/public", 0o644), os.Chmod(dir, mode))
	}
	if err := errors.Join(err, os.Chmod(filepath.Dir(root), 0o700)); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestOnlyALinkThatTheAccountCannotHaveMadeIsFollowed(t *testing.T) {
	root := tree(t, map[string]os.FileMode{
		"private": 0o700, "own": 0o755, "open": 0o777, "sticky": 0o777 | os.ModeSticky,
	})
	for _, c := range []struct {
		link, target, path string
		want               error
	}{
		{"own/a", "../private/file", "own/a", nil},
		{"sticky/a", root + "/private/file", "sticky/a", nil},
		{"open/a", "../private/file", "open/a", ErrPlanted},
		{"open/b", "../private", "open/b/public", ErrPlanted},
		{"own/c", "../open/a", "own/c", ErrPlanted},
		{"open/d", "../private/new", "open/d", os.ErrNotExist},
		{"open/e", "/dev/null", "open/e", nil},
	} {
		if err := os.Symlink(c.target, filepath.Join(root, c.link)); err != nil {
			t.Fatal(err)
		}
		file, err := stranger.Open(filepath.Join(root, c.path), os.O_WRONLY|os.O_CREATE)
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.path, err, c.want)
		}
		_ = file.Close()
	}
	if err := os.Link(root+"/private/file", root+"/open/hard"); err != nil {
		t.Fatal(err)
	}
	if _, err := stranger.Open(root+"/open/hard", os.O_RDONLY); !errors.Is(err, ErrPlanted) {
		t.Errorf("a hard link gave %v", err)
	}
}

func TestShortcutsLeadOnlyToWhatTheAccountMayUse(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs /proc")
	}
	root := tree(t, map[string]os.FileMode{
		".": 0o700, "html": 0o755, "private": 0o700, ".config": 0o755, "other": 0o755,
	})
	isNamed := func(entry string) bool { return entry != "other" }
	paths := stranger.OutOfReach(root, isNamed, nil)
	if !slices.Equal(paths, []string{root + "/html", root + "/public"}) {
		t.Fatalf("got %q", paths)
	}
	var s Shortcuts
	file, err := stranger.Open(paths[0], os.O_RDONLY)
	if err := errors.Join(err, s.Set(paths[0], file)); err != nil {
		t.Fatal(err)
	}
	short := s.Shorten(root + "/./html/public")
	if _, err := os.Stat(short); err != nil || s.Expand("open "+short+":") != "open "+root+"/html/public:" {
		t.Errorf("%s: %v", short, err)
	}
	if other := root + "/html2/x"; s.Shorten(other) != other {
		t.Errorf("got %s", s.Shorten(other))
	}
}
