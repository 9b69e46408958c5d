package cli_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	fileLimit = 128
	burst     = fileLimit * 9 / 16 // calls to /pooled are answered once there are so many
	pageHead  = "GET /page HTTP/1.1\r\nHost: shop.test\r\n"
)

// limitedSite runs edge under fileLimit, before two servers that hang on /hang. It returns how many calls do.
func limitedSite(t *testing.T) (*site, *atomic.Int32) {
	s := newSite(t)
	var hung atomic.Int32
	var servers string
	for range 2 {
		origin := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/hang" {
				hung.Add(1)
				<-r.Context().Done()
			}
			if r.URL.Path == "/pooled" {
				for hung.Add(1); hung.Load() < burst && r.Context().Err() == nil; {
					time.Sleep(time.Millisecond)
				}
			}
			fmt.Fprint(out, "ok")
		}))
		t.Cleanup(origin.Close)
		servers += "server " + origin.Listener.Addr().String() + ";"
	}
	s.write("nginx.conf", `error_log error.log notice; http { access_log off; upstream shop { `+servers+` }
		upstream pooled { `+servers+` keepalive 256; }
		server { listen `+s.address+` http2;
			location / { proxy_pass http://shop; }
			location /checkout { priority critical; proxy_pass http://shop; }
			location /pooled { proxy_pass http://pooled; proxy_http_version 1.1; proxy_set_header Connection ""; }
			location /metrics { metrics; } } }`)
	plain := s.command()
	script := fmt.Sprintf(`ulimit -n %d && exec "$@"`, fileLimit)
	command := exec.CommandContext(t.Context(), "sh", append([]string{"-c", script, "sh"}, plain.Args...)...)
	command.Env = append(plain.Env, "GOMAXPROCS=2") // each pair of cores has a descriptor for polling
	s.must(command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	s.await("the start", s.holds("error.log", "listening on"))
	return s, &hung
}

func (s *site) wantOK(path string) {
	s.Helper()
	if got := s.get(path); got != "ok" {
		s.Errorf("%s gave %q", path, got)
	}
}

func TestUnusedConnectionsLockNobodyOut(t *testing.T) {
	t.Parallel()
	const http2Greeting = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	for name, greeting := range map[string]string{
		"silent": "", "after a page": pageHead + "\r\n", "in a head": pageHead, "HTTP/2": http2Greeting,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := limitedSite(t)
			for range fileLimit * 3 / 2 {
				conn := s.keepAlive("tcp", s.address, greeting)
				if name == "after a page" {
					if line, err := conn.in.ReadString('\n'); !strings.Contains(line, " 200 ") {
						t.Fatalf("a page gave %q, %v", line, err)
					}
				}
			}
			s.wantOK("/checkout")
			s.await("a page", func() bool { return s.get("/page") == "ok" })
			s.await("the log", s.holds("error.log", "the limit of 128 open files is near, so edge is closing"))
			if strings.Contains(s.get("/metrics"), "edge_files_closed_total 0") {
				t.Error("the metrics count no closed connection")
			}
		})
	}
}

func TestHungCallsLeaveDescriptorsForACheckout(t *testing.T) {
	t.Parallel()
	s, hung := limitedSite(t)
	var refused atomic.Int32
	var crowd []net.Conn
	for i := range int32(fileLimit) {
		conn := s.keepAlive("tcp", s.address, "GET /hang HTTP/1.1\r\nHost: shop.test\r\n\r\n")
		crowd = append(crowd, conn)
		go func() {
			if answer, _ := io.ReadAll(conn); strings.HasPrefix(string(answer), "HTTP/1.1 503") {
				refused.Add(1)
			}
		}()
		s.await("a call or a refusal", func() bool { return hung.Load()+refused.Load() > i })
	}
	if hung.Load() < fileLimit/4 {
		t.Errorf("only %d calls were made", hung.Load())
	}
	for range 20 {
		s.wantOK("/checkout")
	}
	for _, conn := range crowd {
		_ = conn.Close()
	}
	s.await("a page", func() bool { return s.get("/page") == "ok" })
	if s.holds("error.log", "Too many open files")() || s.holds("error.log", "disabled")() {
		t.Error("the limit was reached, or an upstream was blamed")
	}
}

func TestIdleConnectionsToUpstreamsGiveWayToShoppers(t *testing.T) {
	t.Parallel()
	s, hung := limitedSite(t)
	transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
	transport.Protocols.SetUnencryptedHTTP2(true)
	var all sync.WaitGroup
	for range burst {
		all.Go(func() { s.do(&http.Client{Transport: transport}, http.MethodGet, "http://"+s.address+"/pooled", "") })
	}
	all.Wait()
	for i := range int32(fileLimit / 4) {
		conn := s.keepAlive("tcp", s.address, "GET /hang HTTP/1.1\r\nHost: shop.test\r\n\r\n")
		defer conn.Close()
		s.await("a call", func() bool { return hung.Load() > burst+i })
	}
}
