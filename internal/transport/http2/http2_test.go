package http2

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
)

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

// net/http starts a goroutine for each stream, which may first run after the connection has closed.
func TestARequestThatStartsAfterTheCloseIsDropped(t *testing.T) {
	near, far := net.Pipe()
	_ = far.Close()
	served := false
	c := NewConn(near, Settings{LogError: func(string) {}}, systemClock{}, func(_ *httpmsg.Head, client httpmsg.Client) {
		served = true
		_ = client.Close()
	})
	c.Serve()

	defer func() {
		cause := recover()
		if served || cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it too
			t.Errorf("served: %v, and the handler ended with %v", served, cause)
		}
	}()
	c.server.Handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
}
