package files

import (
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/base/descriptors"
	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/base/errno"
	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/transport/httpmsg"
)

// smallFile is the size up to which reading a file beats sendfile.
const smallFile = 32 << 10

// Open opens path, and does not wait if it is a pipe. A nil path does not exist.
// Its errors are bare error numbers, [disk.ErrHung] or [descriptors.ErrReserved].
func Open(path []byte, level priority.Level) (File, error) {
	if c := findCached(path); c != nil {
		return File{
			Size: c.size, Modified: time.Unix(c.modified.Sec, 0), Regular: true, id: c.bodyID(c.cachedAt), content: c.content,
		}, nil
	}
	name := string(path)
	return openOnDisk(name, func() (File, error) { return open(name, level) })
}

func openOnDisk(path string, open func() (File, error)) (File, error) {
	f, err := disk.Read(path, disk.Usual, open, func(f File) { f.Close() })
	if err == syscall.EWOULDBLOCK { //nolint:errorlint // never wrapped
		err = disk.ErrHung // another process holds a lease, as a file server does
	}
	return f, err
}

// open makes all the calls that a small file needs, so that it takes one trip to another goroutine.
func open(path string, level priority.Level) (File, error) {
	fd, err := openAt(unix.AT_FDCWD, path, readFlags)
	if err != nil {
		return File{}, err
	}
	return load(fd, path, level)
}

// load takes over a descriptor.
func load(fd int, path string, level priority.Level) (File, error) {
	descriptors.Opened(fd)
	var info unix.Stat_t
	_, err := errno.Retry(func() (int, error) { return 0, unix.Fstat(fd, &info) })
	kind := info.Mode & unix.S_IFMT
	f := File{
		Size: info.Size, Modified: time.Unix(info.Mtim.Sec, 0), IsDir: kind == unix.S_IFDIR,
		Regular: kind == unix.S_IFREG, id: identify(&info).bodyID(time.Now()),
	}
	switch {
	case err != nil || !f.Regular:
	case f.Size <= smallFile:
		f.buffer = httpmsg.NewBuffer()
		f.content = f.buffer[:f.Size]
		err = readFull(fd, f.content)
		if err == nil {
			maybeCache(path, identify(&info), f.content)
		}
	default:
		// A disk that opens files but cannot read them must show before the header goes.
		err = readFull(fd, make([]byte, 1))
		if err == nil {
			err = descriptors.KeepFile(level)
		}
		if err == nil {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // or Go would offer it to its poller
			f.large = os.NewFile(uintptr(fd), path)
			return f, nil
		}
	}
	_ = unix.Close(fd)
	return f, err
}

// readFull fills p. A signal may fail a read, or cut it short.
func readFull(fd int, p []byte) error {
	for len(p) > 0 {
		n, err := errno.Retry(func() (int, error) { return unix.Read(fd, p) })
		if err != nil {
			return err
		}
		if n == 0 {
			return io.ErrUnexpectedEOF
		}
		p = p[n:]
	}
	return nil
}
