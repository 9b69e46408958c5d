package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// protocol is a way to reach edge.
type protocol struct{ tls, http2 bool }

var protocols = []protocol{{false, false}, {true, false}, {false, true}, {true, true}}

func (s *site) url(p protocol) string {
	if p.tls {
		return "https://" + s.tlsAddress
	}
	return "http://" + s.address
}

func (s *site) transport(p protocol) *http.Transport {
	t := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: s.roots}, Protocols: new(http.Protocols)}
	t.Protocols.SetHTTP1(!p.http2)
	t.Protocols.SetHTTP2(p.http2)
	t.Protocols.SetUnencryptedHTTP2(p.http2)
	return t
}

// dial connects for HTTP/1.
func (s *site) dial(ctx context.Context, p protocol) (net.Conn, error) {
	if p.tls {
		return (&tls.Dialer{Config: &tls.Config{RootCAs: s.roots}}).DialContext(ctx, "tcp", s.tlsAddress)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", s.address)
}

// idleCrowd brings more connections than edge has files. Some have had a page, and some never say anything.
func idleCrowd(ctx context.Context, s *site) error {
	for i := range fileLimit + 100 {
		if i%3 == 0 {
			if conn, err := s.dial(ctx, protocol{}); err == nil {
				defer conn.Close()
			}
			continue
		}
		p := protocols[i%len(protocols)]
		transport := s.transport(p)
		defer transport.CloseIdleConnections()
		request, _ := http.NewRequestWithContext(ctx, http.MethodHead, s.url(p)+"/page/0", nil)
		if response, err := transport.RoundTrip(request); err == nil {
			_ = response.Body.Close()
		}
	}
	<-ctx.Done()
	return nil
}

// A crowd has so many clients on each protocol. Over HTTP/2, each makes so many requests on its connection.
const (
	crowdHTTP1, crowdHTTP2 = 300, 20
	crowdStreams           = 100
)

// crowdOf makes a request from many clients at once. None of them ends its body, or reads its answer.
func crowdOf(line string) func(context.Context, *site) error {
	method, path, _ := strings.Cut(line, " ")
	return func(ctx context.Context, s *site) error {
		var all sync.WaitGroup
		for _, p := range protocols {
			clients := crowdHTTP1
			streams := 1
			if p.http2 {
				clients = crowdHTTP2
				streams = crowdStreams
			}
			for range clients {
				transport := s.transport(p)
				transport.MaxConnsPerHost = 1
				transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 4 << 10}
				defer transport.CloseIdleConnections()
				for range streams {
					all.Go(func() { stall(ctx, transport, method, s.url(p)+path) })
				}
			}
		}
		all.Wait()
		return nil
	}
}

func stall(ctx context.Context, transport *http.Transport, method, url string) {
	if !pause(ctx, rand.N(time.Second)) {
		return
	}
	var body io.Reader
	if method == http.MethodPost {
		never, _ := io.Pipe()
		context.AfterFunc(ctx, func() { _ = never.Close() })
		body = io.MultiReader(strings.NewReader(uploadStart), never)
	}
	request, _ := http.NewRequestWithContext(ctx, method, url, body)
	if response, err := transport.RoundTrip(request); err == nil {
		<-ctx.Done()
		_ = response.Body.Close()
	}
}

var uploadStart = strings.Repeat("x", 50_000)

func badClients(ctx context.Context, s *site) error {
	var all sync.WaitGroup
	for i := range 40 {
		all.Go(func() {
			for pause(ctx, 50*time.Millisecond) {
				if conn, err := s.dial(ctx, protocol{tls: i/6%2 == 1}); err == nil {
					stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
					misbehave(ctx, conn, i)
					stop()
					_ = conn.Close()
				}
			}
		})
	}
	all.Wait()
	return nil
}

func misbehave(ctx context.Context, conn net.Conn, manner int) {
	path := paths[rand.N(len(paths))]
	head := fmt.Sprintf(" HTTP/1.1\r\nHost: shop.test\r\nX-Shopper: stranger-%d\r\n", rand.Int())
	get := "GET " + path + head + "\r\n"
	post := "POST /order" + head + "Content-Length: 100000\r\n\r\n"
	switch manner % 6 {
	case 0: // sends its head a byte at a time
		for i := 0; i < len(get) && pause(ctx, 100*time.Millisecond); i++ {
			fmt.Fprint(conn, get[i:i+1])
		}
	case 1: // stalls in its body
		fmt.Fprint(conn, post, strings.Repeat("x", 50_000))
		_, _ = io.Copy(io.Discard, conn)
	case 2: // asks for much, and reads nothing
		fmt.Fprint(conn, strings.Repeat(get, 50))
		<-ctx.Done()
	case 3: // leaves before the answer
		fmt.Fprint(conn, get)
	case 4: // resets in its body
		fmt.Fprint(conn, post, strings.Repeat("x", rand.N(100_000)))
		reset(conn)
	case 5: // resets in the answer
		fmt.Fprint(conn, get)
		_, _ = conn.Read(make([]byte, 100))
		reset(conn)
	}
}

func reset(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.Close()
}
