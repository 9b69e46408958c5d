package admin

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/ops/users"
	"github.com/edge/edge/plugin"
)

// userList follows its file, so that adding or removing a user needs no reload.
type userList struct {
	path string
	open func(path string) (*os.File, error) // with root's rights, if the server had them

	mu    sync.Mutex
	read  fs.FileInfo // the file as it was when last tried
	users map[string]users.User
}

func loadUsers(s *plugin.Statement, path string) (*userList, error) {
	l := &userList{path: path, open: modapi.ConfigOf(s.Config()).OpenSecret}
	content, err := s.Config().ReadSecret(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	l.users, err = users.Parse(path, content)
	if err == nil && len(l.users) == 0 {
		const advice = `nobody can log in until there is a user; make one with "edge ctl passwd %s NAME --role admin"`
		s.Config().Advisef(s.Position, advice, path)
		modapi.ConfigOf(s.Config()).OnCommit(func() { s.Config().Logf(plugin.Warn, advice, path) })
	}
	return l, err
}

// current keeps the users that it has if the file has become unreadable or wrong,
// since nothing may lock the operator out.
func (l *userList) current(r plugin.Request) map[string]users.User {
	l.mu.Lock()
	defer l.mu.Unlock()
	file, err := disk.Call(l.path, disk.Brief, l.readFile, nil)
	if errors.Is(err, fs.ErrNotExist) {
		l.read = nil
		l.users = nil
	}
	if err != nil || l.read != nil && isUnchanged(l.read, file.info) {
		return l.users
	}
	l.read = file.info
	found, err := users.Parse(l.path, file.content)
	if err != nil {
		r.Logf(plugin.Error, "the users stay as they were, until the file is mended or the configuration reloaded: %v",
			err)
	} else {
		l.users = found
	}
	return l.users
}

type userFile struct {
	info    fs.FileInfo
	content []byte
}

func (l *userList) readFile() (read userFile, err error) {
	file, err := l.open(l.path)
	if err != nil {
		return read, err
	}
	defer file.Close()
	read.info, err = file.Stat()
	if err == nil {
		read.content, err = io.ReadAll(file)
	}
	return read, err
}

func isUnchanged(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) && now.ModTime().Equal(before.ModTime()) && now.Size() == before.Size()
}
