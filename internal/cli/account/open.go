package account

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// ErrPlanted is the error of a path that root will not follow.
var ErrPlanted = errors.New("it leads through a link that the server's user could have made, " +
	"to what is not that user's; name the target itself")

// Open is [os.OpenFile] with root's rights, for an absolute path. A file that is created gets its directories too.
// Through a link that the account could have made, it opens only what the account could have opened.
func (a *Account) Open(path string, flag int) (*os.File, error) {
	p, err := a.resolve(path, flag&os.O_CREATE != 0)
	defer p.close()
	if err == nil && p.special && p.planted && p.name != os.DevNull && flag&os.O_APPEND == 0 {
		err = ErrPlanted // behind stdout may be a file of root's
	}
	if err == nil && p.special {
		return os.OpenFile(p.name, flag, 0o644)
	}
	var fd int
	if err == nil {
		fd, err = a.openAt(p, flag)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (a *Account) openAt(p *place, flag int) (int, error) {
	inOpenDirectory := a.may(&p.dirInfo, unix.W_OK)
	extra := unix.O_NOFOLLOW | unix.O_CLOEXEC | unix.O_NOCTTY
	if p.planted || inOpenDirectory {
		extra |= unix.O_NONBLOCK // it may be a pipe
	}
	if p.planted {
		flag &^= os.O_CREATE
	}
	fd, err := unix.Openat(p.dir, p.name, flag|extra, 0o644)
	if err != nil {
		return -1, err
	}
	right := uint32(unix.R_OK)
	if flag&(os.O_WRONLY|os.O_RDWR) != 0 {
		right = unix.W_OK
	}
	var file unix.Stat_t
	err = unix.Fstat(fd, &file)
	isHardLink := isKind(&file, unix.S_IFREG) && file.Nlink > 1
	isSuspect := p.planted || inOpenDirectory && isHardLink
	if err == nil && isSuspect && !a.owns(&file) && (p.planted && p.private || !a.may(&file, right)) {
		err = ErrPlanted
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, err
}
