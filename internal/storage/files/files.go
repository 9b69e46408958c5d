// Package files sends local files with few system calls. [Open] returns a [File], which sets a response's headers
// and sends itself: a large one by sendfile, and a small one with the head in a single write. Small files in demand
// come from a cache in memory, which a stat confirms (cache.go).
package files

import (
	"io"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/base/errno"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// smallFile is the size up to which reading a file beats sendfile.
const smallFile = 32 << 10

// File is an open file. It is not an os.File, whose opening costs three more calls.
type File struct {
	fd       int
	Size     int64
	Modified time.Time
	IsDir    bool
	Regular  bool

	path    []byte
	id      identity
	content []byte // of a cached file, which has no descriptor
}

// Open opens path, and does not wait if it is a pipe. A nil path does not exist.
// The File uses path until it is closed.
func Open(path []byte) (File, error) {
	if c := findCached(path); c != nil {
		return File{
			fd: -1, Size: c.size, Modified: time.Unix(c.modified.Sec, 0), Regular: true, content: c.content,
		}, nil
	}
	fd, err := errno.Retry(func() (int, error) {
		return unix.Open(string(path), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	})
	if err != nil {
		return File{}, err
	}
	var info unix.Stat_t
	_, err = errno.Retry(func() (int, error) { return 0, unix.Fstat(fd, &info) })
	if err != nil {
		_ = unix.Close(fd)
		return File{}, err
	}
	kind := info.Mode & unix.S_IFMT
	return File{
		fd: fd, Size: info.Size, Modified: time.Unix(info.Mtim.Sec, 0), IsDir: kind == unix.S_IFDIR,
		Regular: kind == unix.S_IFREG,
		path:    path, id: identify(&info),
	}, nil
}

// Missing reports whether err says that there is no such file.
func Missing(err error) bool {
	//nolint:errorlint // never wrapped
	return err == syscall.ENOENT || err == syscall.ENOTDIR || err == syscall.ENAMETOOLONG
}

// Close closes the file, unless Send has.
func (f *File) Close() {
	if f.fd >= 0 {
		_ = unix.Close(f.fd)
		f.fd = -1
	}
}

// ETag is the directive that every module that serves files obeys.
var ETag = plugin.Flag("etag", "on", "Sends an ETag with a file.")

// SetHeaders gives r the head of the file at its URI: its type and validators. It also allows ranges.
func (f *File) SetHeaders(r plugin.Request, withETag bool) {
	response := r.Response()
	response.Status = http.StatusOK
	response.Conditional = true
	response.Ranges = true
	r.SetDefaultType(r.URI())
	response.Header.Set("Last-Modified", httpmsg.AppendDate(r.Alloc(29), f.Modified))
	if withETag {
		tag := strconv.AppendInt(append(r.Alloc(35), '"'), f.Modified.Unix(), 16)
		response.Header.Set("ETag", append(strconv.AppendInt(append(tag, '-'), f.Size, 16), '"'))
	}
}

// Send answers r with the file, under the header that r has.
func (f *File) Send(r plugin.Request) plugin.Outcome {
	var err error
	r.Response().Length = f.Size
	switch {
	case f.content != nil:
		_, err = r.SendHeader().Write(f.content)
	case f.Size > smallFile:
		file := os.NewFile(uintptr(f.fd), "")
		f.fd = -1
		defer file.Close()
		err = r.SendHeader().WriteFile(file, 0, f.Size)
	default:
		buffer := httpmsg.NewBuffer()
		defer buffer.Release()
		content := buffer[:f.Size]
		if err := readFull(f.fd, content); err != nil {
			r.Logf(plugin.Crit, "reading a file: %v", err)
			return plugin.Status(http.StatusInternalServerError)
		}
		maybeCache(f.path, f.id, content)
		_, err = r.SendHeader().Write(content)
	}
	if err != nil {
		r.Logf(plugin.Info, "sending a file: %v", err)
		return plugin.Status(plugin.StatusClientGone)
	}
	return plugin.Done()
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
