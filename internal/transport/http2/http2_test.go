package http2

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

// net/http starts a goroutine for each stream, which may first run after the connection has closed.
func TestARequestThatStartsAfterTheCloseIsDropped(t *testing.T) {
	near, far := net.Pipe()
	_ = far.Close()
	served := false
	settings := Settings{LogError: func(string) {}}
	c := NewConn(near, settings, systemClock{}, func(_ *httpmsg.Head, client httpmsg.Client) {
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

// connect serves one connection, on the fake time of its caller, and returns a client for it.
func connect(t *testing.T, serve func(*httpmsg.Head, httpmsg.Client)) (c *Conn, client *http.Client) {
	near, far := net.Pipe()
	settings := Settings{SendTimeout: time.Minute, MaxStreams: 128, LogError: func(message string) { t.Error(message) }}
	c = NewConn(near, settings, systemClock{}, serve)
	var serving sync.WaitGroup
	serving.Go(c.Serve)
	t.Cleanup(func() {
		_ = far.Close()
		serving.Wait()
	})
	transport := &http.Transport{
		Protocols:   new(http.Protocols),
		DialContext: func(context.Context, string, string) (net.Conn, error) { return far, nil },
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return c, &http.Client{Transport: transport}
}

func startResponse(client httpmsg.Client, length int64) {
	head := &plugin.Response{Status: http.StatusOK, Length: length}
	client.WriteHead(head, httpmsg.SendOptions{SendTimeout: 10 * time.Second, KeepAlive: time.Hour})
}

func fetch(client *http.Client, path string) (string, error) {
	response, err := client.Get("http://shop.test" + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestAStreamEndsWithoutItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := make(chan error, 1)
		_, client := connect(t, func(head *httpmsg.Head, client httpmsg.Client) {
			defer client.Close()
			switch string(head.Target) {
			case "/reset":
				gone := make(chan struct{})
				client.Watch(func() { close(gone) })
				startResponse(client, -1)
				_ = client.Flush()
				<-gone
				results <- context.Canceled
			case "/unread":
				startResponse(client, -1)
				_, err := client.Write(make([]byte, 16<<20)) // more than the stream's window
				results <- err
			case "/short":
				startResponse(client, 10)
				_, _ = io.WriteString(client, "part")
			default:
				startResponse(client, 2)
				_, _ = io.WriteString(client, "ok")
			}
		})
		open := func(path string) io.Closer {
			response, err := client.Get("http://shop.test" + path)
			if err != nil {
				t.Fatal(err)
			}
			return response.Body
		}

		_ = open("/reset").Close()
		if err := <-results; !errors.Is(err, context.Canceled) {
			t.Errorf("a reset gave %v", err)
		}

		began := time.Now()
		defer open("/unread").Close()
		if err := <-results; err == nil || time.Since(began) != 10*time.Second {
			t.Errorf("a write that nobody read gave %v after %v", err, time.Since(began))
		}
		if body, err := fetch(client, "/short"); err == nil {
			t.Errorf("a short body passed for whole: %q", body)
		}
		if body, err := fetch(client, "/"); body != "ok" || err != nil {
			t.Errorf("the next request got %q, %v", body, err)
		}
	})
}

func TestDrainLetsARequestFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, client := connect(t, func(_ *httpmsg.Head, client httpmsg.Client) {
			time.Sleep(5 * time.Second)
			startResponse(client, 2)
			_, _ = io.WriteString(client, "ok")
			_ = client.Close()
		})
		time.AfterFunc(time.Second, c.Drain)
		if body, err := fetch(client, "/"); body != "ok" || err != nil {
			t.Errorf("got %q, %v", body, err)
		}
		time.Sleep(5 * time.Second)
		select {
		case <-c.listener.socket.closed:
		default:
			t.Error("the connection is still open")
		}
	})
}

// endlessBody counts what is taken of it.
type endlessBody struct{ taken *atomic.Int64 }

func (b endlessBody) Read(p []byte) (int, error) {
	p = p[:min(len(p), 1024)]
	b.taken.Add(int64(len(p)))
	return len(p), nil
}

func TestUploadsThatWaitBlockNoOtherBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client := connect(t, func(head *httpmsg.Head, client httpmsg.Client) {
			defer client.Close()
			if string(head.Target) == "/upload" {
				time.Sleep(time.Minute)
			}
			for read := int64(0); read < head.Length; {
				n, _ := client.ReadBody(make([]byte, 4096), time.Hour)
				read += int64(n)
			}
			startResponse(client, 0)
		})
		post := func(path string, body io.Reader) {
			response, err := client.Post("http://shop.test"+path, "text/plain", body)
			if err != nil {
				t.Error(err)
				return
			}
			_ = response.Body.Close()
		}
		post("/checkout", strings.NewReader("the first learns the settings"))

		const waiting = 127
		var taken atomic.Int64
		var uploads sync.WaitGroup
		defer uploads.Wait()
		for range waiting {
			uploads.Go(func() { post("/upload", endlessBody{&taken}) })
		}
		time.Sleep(time.Second)
		if each := taken.Load() / waiting; each > httpmsg.StreamWindow+1024 {
			t.Errorf("each upload could send %d bytes", each)
		}
		began := time.Now()
		post("/checkout", strings.NewReader(strings.Repeat("x", 1<<20)))
		if waited := time.Since(began); waited > 0 {
			t.Errorf("the checkout waited %v", waited)
		}
	})
}
