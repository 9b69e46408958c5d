package account

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	descriptors = "/proc/self/fd/"
	maxEntries  = 256 // of a private prefix
)

// OutOfReach returns the paths that need a shortcut: those of the server's that the account may use, but not get to.
// They are the prefix, or its named entries if it is private itself, and the directories that are written.
func (a *Account) OutOfReach(prefix string, isNamed func(entry string) bool, written []string) (paths []string) {
	candidates := []string{prefix}
	if !a.mayUse(prefix) {
		entries, _ := os.ReadDir(prefix)
		for _, entry := range entries {
			if entry.Name()[0] != '.' && isNamed(entry.Name()) && len(candidates) <= maxEntries {
				candidates = append(candidates, filepath.Join(prefix, entry.Name()))
			}
		}
	}
	for _, path := range append(candidates, written...) {
		if a.mayUse(path) && !a.reaches(path, paths) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (a *Account) mayUse(path string) bool {
	var file unix.Stat_t
	return unix.Stat(path, &file) == nil && (isKind(&file, unix.S_IFDIR) && a.may(&file, unix.X_OK) ||
		isKind(&file, unix.S_IFREG) && a.may(&file, unix.R_OK))
}

// reaches reports whether the account can get to a path, from the root or from one of some shortcuts.
func (a *Account) reaches(path string, shortcuts []string) bool {
	for above := path; a.mayUse(above); above = filepath.Dir(above) {
		if slices.Contains(shortcuts, above) {
			return true
		}
		if above == "/" {
			target, err := filepath.EvalSymlinks(path)
			return err != nil || target == path || a.reaches(target, nil)
		}
	}
	return false
}

// Shortcuts holds directories and files open, and names them through /proc. The kernel then checks the rights to them
// and to what is below, but not to what is above. The zero value has none. Only Set is not safe for concurrent use.
type Shortcuts struct {
	byPath atomic.Pointer[map[string]int]
}

func (s *Shortcuts) all() map[string]int {
	if all := s.byPath.Load(); all != nil {
		return *all
	}
	return nil
}

// Set has a path lead to file from now on, and closes file. A path keeps its name, since stores are known by theirs.
// Without /proc it does nothing.
func (s *Shortcuts) Set(path string, file *os.File) error {
	defer file.Close()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if fd, known := s.all()[path]; known {
		defer syscall.CloseOnExec(fd)
		return unix.Dup2(int(file.Fd()), fd)
	}
	if _, err := os.Stat(descriptors); err != nil {
		return nil
	}
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	next := map[string]int{path: fd}
	maps.Copy(next, s.all())
	s.byPath.Store(&next)
	return nil
}

// Shorten returns the name by which the server reaches an absolute path.
func (s *Shortcuts) Shorten(path string) string {
	all := s.all()
	if all == nil {
		return path
	}
	plain := strings.ReplaceAll(path, "/./", "/")
	for end := len(plain); end > 0; end = strings.LastIndexByte(plain[:end], '/') {
		if fd, found := all[plain[:end]]; found {
			return descriptors + strconv.Itoa(fd) + plain[end:]
		}
	}
	return path
}

// Expand undoes Shorten, wherever a text has its names.
func (s *Shortcuts) Expand(text string) string {
	if s.all() == nil {
		return text
	}
	parts := strings.Split(text, descriptors)
	for i, part := range parts[1:] {
		rest := strings.TrimLeft(part, "0123456789")
		parts[i+1] = descriptors + part
		for path, fd := range s.all() {
			if strconv.Itoa(fd)+rest == part {
				parts[i+1] = path + rest
			}
		}
	}
	return strings.Join(parts, "")
}
