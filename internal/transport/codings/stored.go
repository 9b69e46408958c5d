package codings

import (
	"bytes"
	"os"

	"github.com/edge/edge/internal/transport/httpmsg"
)

// responseWriter is the [Writer] of a response that a filter has chosen.
type responseWriter struct {
	*Writer
	filter *Filter
}

var _ httpmsg.StoredWriter = responseWriter{}

// WriteStored implements [httpmsg.StoredWriter], so that a page is compressed once and not for each client.
func (w responseWriter) WriteStored(body httpmsg.Stored) error {
	isUntouched := w.err == nil && w.filled == 0
	if !isUntouched || body.Length > maxCopySource {
		return body.Copy(w)
	}
	data := copies.get(copyKey{w.filter.Format, body.ID, body.Length}, func(out *bytes.Buffer) error {
		whole := NewWriter(bufferWriter{out}, w.filter.Begin(), new(Size))
		_ = body.Copy(whole) // Close reports it
		return whole.Close()
	})
	if data == nil {
		return body.Copy(w)
	}
	w.releaseWindow()
	*w.size = Size{Before: int(body.Length), After: len(data)}
	_, err := w.next.Write(data)
	return err
}

// bufferWriter takes a compressed body.
type bufferWriter struct{ *bytes.Buffer }

func (b bufferWriter) WriteFile(f *os.File, offset, length int64) error {
	return httpmsg.CopyFile(b, f, offset, length)
}

func (bufferWriter) Flush() error { return nil }
func (bufferWriter) Close() error { return nil }
