package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// origin sends as many bytes as ?size= asks for, and else the length of the request's body.
type origin struct {
	*httptest.Server
	connections atomic.Int32
}

func newOrigin() *origin {
	o := &origin{Server: httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		if size, err := strconv.ParseInt(in.URL.Query().Get("size"), 10, 64); err == nil {
			out.Header().Set("Content-Length", strconv.FormatInt(size, 10))
			_, _ = io.CopyN(out, filler{}, size) // the client counts what arrives
			return
		}
		n, _ := io.Copy(io.Discard, in.Body)
		fmt.Fprint(out, n)
	}))}
	o.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		o.connections.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	o.Start()
	return o
}

// filler is endless bytes, of any value.
type filler struct{}

func (filler) Read(p []byte) (int, error) { return len(p), nil }

const plainProxy = `
client_max_body_size 0;
client_body_temp_path body;
proxy_temp_path proxy;
server {
	listen 127.0.0.1:@PORT@;
	location / { proxy_pass http://@ORIGIN@; }
	location /streamed {
		proxy_pass http://@ORIGIN@; proxy_http_version 1.1; proxy_request_buffering off; proxy_buffering off;
	}
}`

func (b *bench) transfers() (string, error) {
	const size = 2 << 30
	s, err := b.start(plainProxy)
	if err != nil {
		return "", err
	}
	defer s.Stop()
	for _, path := range []string{"/buffered", "/streamed"} {
		var uploaded strings.Builder
		_, upErr := fetch(http.MethodPut, s.url(path), io.LimitReader(filler{}, size), &uploaded)
		downloaded, err := fetch(http.MethodGet, s.url(path+"?size="+strconv.Itoa(size)), nil, io.Discard)
		err = cmp.Or(upErr, err, unless(uploaded.String() == strconv.Itoa(size) && downloaded == size, "every byte"))
		if err != nil {
			return path, err
		}
	}
	used, err := s.usage()
	return fmt.Sprintf("buffered and streamed, in at most %.0f MB", used.peak),
		cmp.Or(err, unless(used.peak < 100, "under 100 MB"))
}

// slowReader reads nothing of a body that is far larger than the sockets' buffers, until the origin is free.
func (b *bench) slowReader() (string, error) {
	const size = 200 << 20
	s, err := b.start(plainProxy)
	if err != nil {
		return "", err
	}
	defer s.Stop()
	began := time.Now()
	response, err := http.Get(s.url("/?size=" + strconv.Itoa(size)))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	for b.origin.connections.Load() > 0 {
		time.Sleep(10 * time.Millisecond)
		if time.Since(began) > 30*time.Second {
			return "", errors.New("a free upstream connection")
		}
	}
	freed := time.Since(began)
	n, err := io.Copy(io.Discard, response.Body)
	return fmt.Sprintf("the upstream is free after %.1f s, with 200 MB still unread", freed.Seconds()),
		cmp.Or(err, unless(n == size, "every byte"))
}
