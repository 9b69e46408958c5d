// Package files sends local files with few system calls. [Open] returns a [File], which sets a response's headers
// and sends itself: a large one by sendfile, and a small one with the head in a single write. Small files in demand
// come from a cache in memory, which a stat confirms (cache.go).
package files

import (
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// File is a file that is ready to be sent.
type File struct {
	Size     int64
	Modified time.Time
	IsDir    bool
	Regular  bool

	id      httpmsg.BodyID
	large   *os.File
	content []byte          // of a small one
	buffer  *httpmsg.Buffer // which holds that, unless the cache does
}

// Hung is the outcome for a request whose file system does not answer. It goes to the fallback.
func Hung() plugin.Outcome {
	return plugin.Outcome{
		Status: http.StatusServiceUnavailable, Reason: plugin.ReasonError, Rule: "disk", RetryAfter: time.Second,
	}
}

// Reserved is the outcome for a request that may not have one of the last descriptors.
func Reserved() plugin.Outcome {
	return plugin.Outcome{
		Status: http.StatusServiceUnavailable, Reason: plugin.ReasonResource, Rule: "files", RetryAfter: time.Second,
	}
}

// Missing reports whether err says that there is no such file.
func Missing(err error) bool {
	//nolint:errorlint // never wrapped
	return err == syscall.ENOENT || err == syscall.ENOTDIR || err == syscall.ENAMETOOLONG
}

// Close frees what the file holds.
func (f *File) Close() {
	if f.large != nil {
		disk.Close(f.large)
	}
	if f.buffer != nil {
		f.buffer.Release()
	}
	*f = File{}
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
	r.Response().Length = f.Size
	body := httpmsg.Stored{ID: f.id, Length: f.Size, Bytes: f.content, File: f.large}
	if err := body.Send(r.SendHeader()); err != nil {
		r.Logf(plugin.Info, "sending a file: %v", err)
		return plugin.Status(plugin.StatusClientGone)
	}
	return plugin.Done()
}
