package edge

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/edge/edge/internal/base/descriptors"
	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/storage/files"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

var errBodyTooLarge = errors.New("client intended to send too large chunked body")

func (r *request) BodyLength() int64 { return r.bodyLength }

func (r *request) Body() *io.SectionReader {
	if r.body == nil {
		return nil
	}
	return io.NewSectionReader(r.body, 0, r.body.Size())
}

func (r *request) SetBody(body *io.SectionReader) {
	r.removeBodyFile()
	r.bodyLength = body.Size()
	r.body = body
	r.bodyTaken = true
	r.Header().Del("Transfer-Encoding")
	r.Header().Set("Content-Length", r.integer(r.bodyLength))
}

func (r *request) ReadBody() plugin.Outcome {
	if r.body != nil || r.bodyLength == 0 {
		return plugin.Next()
	}
	if r.bodyTaken {
		// An error page has no use for the rest of a body that was refused or half sent.
		if r.method == http.MethodGet {
			r.bodyLength = 0
			return plugin.Next()
		}
		r.Logf(plugin.Error, "the request body has already been streamed or refused")
		return plugin.Status(http.StatusInternalServerError)
	}
	stream := &bodyStream{request: r, timeout: r.at.settings.bodyTimeout, length: r.store.Size()}
	if o := r.storeBody(stream); !o.IsNext() {
		return o
	}
	r.body = r.peeked
	if r.body == nil {
		r.body = r.store.Reader()
	}
	r.bodyLength = r.body.Size()
	if bodyInFile.Get(r.at) == fileKept {
		r.nameBody()
	}
	return plugin.Next()
}

func (r *request) storeBody(from io.Reader) plugin.Outcome {
	r.store.Memory = r.at.settings.bodyMemory
	r.store.Gauge = r.config.Memory()
	r.store.Priority = modapi.PinnedPriorityOf(r)
	r.store.Dir = r.at.settings.bodyDir
	if _, err := httpmsg.Copy(&r.store, from); err != nil {
		if failure, ok := errors.AsType[*plugin.BodyError](err); ok {
			return plugin.Status(failure.Status)
		}
		if errors.Is(err, descriptors.ErrReserved) {
			r.SendNoPage() // the rest of the body would hold the connection's descriptor for seconds
			return files.Reserved()
		}
		r.Logf(plugin.Crit, "storing a request body: %v", err)
		if errors.Is(err, disk.ErrHung) {
			return files.Hung()
		}
		return plugin.Status(http.StatusInternalServerError)
	}
	return plugin.Next()
}

func (r *request) StreamBody() io.Reader {
	if r.bodyTaken {
		return nil
	}
	return &bodyStream{request: r, timeout: r.at.settings.bodyTimeout}
}

type bodyStream struct {
	request *request
	length  int64
	timeout time.Duration
	peeks   bool // and leaves the body for another
}

var _ modapi.TimedBody = (*bodyStream)(nil)

// SetTimeout takes the place of client_body_timeout, for a Lua socket, which has its own.
func (s *bodyStream) SetTimeout(d time.Duration) { s.timeout = d }

func (s *bodyStream) Read(p []byte) (n int, err error) {
	settings := s.request.at.settings
	s.request.bodyTaken = !s.peeks
	if !s.peeks && s.length < s.request.store.Size() {
		n, err = s.replay(p)
	} else {
		n, err = s.request.client.ReadBody(p, s.timeout)
	}
	s.length += int64(n)
	switch {
	case !s.peeks && settings.maxBody > 0 && s.request.client.Traffic().ChunkRemaining > settings.maxBody-s.length:
		return 0, s.fail(plugin.Error, http.StatusRequestEntityTooLarge,
			fmt.Errorf("%w: %d bytes", errBodyTooLarge, s.length))
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case httpmsg.IsTimeout(err):
		return 0, s.fail(plugin.Info, http.StatusRequestTimeout, err)
	}
	return 0, s.fail(plugin.Info, http.StatusBadRequest, err)
}

// RequestTrailer implements [httpmsg.TrailerReader].
func (s *bodyStream) RequestTrailer() []plugin.Field {
	if client, ok := s.request.client.(httpmsg.TrailerReader); ok {
		return client.RequestTrailer()
	}
	return nil
}

func (s *bodyStream) fail(level plugin.Level, status int, err error) error {
	s.request.Logf(level, "%v while reading the request body", err)
	return &plugin.BodyError{Status: status, Err: err}
}
