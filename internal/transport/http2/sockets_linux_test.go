//go:build amd64 || arm64

package http2

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

func echo(_ *httpmsg.Head, client httpmsg.Client) {
	client.WriteHead(&plugin.Response{Status: http.StatusOK, Length: -1},
		httpmsg.SendOptions{SendTimeout: time.Minute, KeepAlive: time.Hour})
	if _, err := io.Copy(client, bodyOf{client}); err == nil {
		_ = client.Close()
	}
}

// serveOne returns a client for the one connection that it serves, with TLS on a socket that can be parked.
func serveOne(t *testing.T) (client *http.Client, url string) {
	model := httptest.NewUnstartedServer(nil)
	model.EnableHTTP2 = true
	model.StartTLS()
	t.Cleanup(model.Close)
	listener, err := sockets.Listen("tcp4", "127.0.0.1:0", 8, sockets.Options{})
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer(systemClock{})
	p := &peer{serve: echo, ended: make(chan struct{})}
	go func() {
		defer listener.Close()
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		config := &tls.Config{Certificates: model.TLS.Certificates, NextProtos: []string{"h2"}}
		secure := sockets.NewTLSServer(socket, nil, config)
		_ = secure.Handshake() // the client reports a failure
		server.NewConn(socket, secure, nil, testSettings, p).Start()
	}()
	t.Cleanup(server.Close)
	model.Client().Transport.(*http.Transport).MaxConnsPerHost = 1
	return model.Client(), "https://" + listener.Addr().String()
}

func TestStreamsShareASocketThatIsThenParked(t *testing.T) {
	client, url := serveOne(t)
	var all sync.WaitGroup
	for seed := range byte(20) {
		all.Go(func() {
			source := rand.NewChaCha8([32]byte{seed})
			for size := 1; size < 1<<20; size = 9*size + int(seed) {
				sent := make([]byte, size)
				_, _ = source.Read(sent)
				response, err := client.Post(url, "text/plain", bytes.NewReader(sent))
				if err != nil {
					t.Error(err)
					return
				}
				got, err := io.ReadAll(response.Body)
				_ = response.Body.Close()
				if err != nil || !bytes.Equal(got, sent) {
					t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
				}
			}
		})
	}
	all.Wait()

	stacks := make([]byte, 4<<20)
	for end := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("transport/http2.(*Conn)")) {
			return
		}
		if time.Now().After(end) {
			t.Fatal("the idle connection has a goroutine")
		}
	}
}
