package conformance

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/nginxconf"
	"github.com/edge/edge/internal/testkit/edgetest"
)

// seeds is the cases of some folders.
func seeds(f *testing.F, folders ...string) (all []testCase) {
	for _, folder := range folders {
		all = append(all, casesIn(f, folder, "@PREFIX@/", "", "@REDIS@", "6379")...)
	}
	return all
}

// costly is a configuration that would have a load read outside its prefix, or set much memory aside.
var costly = regexp.MustCompile(
	`(?i)(include|module|file|ssl_\w+|page|path)[\s="'\\]*/|\.\.|\d{3}m|\dg|\d{6}k|\d{9}|worker_processes`)

// FuzzConfiguration checks that a configuration loads, or is refused with a file and line.
func FuzzConfiguration(f *testing.F) {
	for _, c := range seeds(f, "*") {
		f.Add(*cmp.Or(c.HTTP, new(string)), *cmp.Or(c.Server, new(string)))
	}
	options := edgetest.New(f).Options
	f.Fuzz(func(t *testing.T, http, server string) {
		if costly.MatchString(http + server) {
			return
		}
		options.Piped = new("http { access_log off;\n" + http + "\nserver { listen 80;\n" + server + "\n} }")
		_, err := edge.Check(options)
		if _, placed := errors.AsType[*nginxconf.Error](err); err != nil && !placed {
			t.Fatalf("refused without a line: %v", err)
		}
	})
}

// fuzzed is one server and its origin, on real sockets, for all the inputs of a target. A start takes many times
// as long as an input.
type fuzzed struct {
	*edgetest.World
	sockets string
}

// startFuzzed gives each connection of the origin to serve, and then closes it.
func startFuzzed(f *testing.F, http, server string, serve func(net.Conn, *bufio.Reader)) fuzzed {
	sockets, err := os.MkdirTemp("", "fuzz") // a socket's path must be short
	s := fuzzed{edgetest.New(f), sockets}
	s.Must(err)
	f.Cleanup(func() { _ = os.RemoveAll(sockets) })
	origin, err := net.Listen("unix", sockets+"/shop")
	s.Must(err)
	f.Cleanup(func() { _ = origin.Close() })
	go func() {
		for conn, err := origin.Accept(); err == nil; conn, err = origin.Accept() {
			go func() {
				defer conn.Close()
				serve(conn, bufio.NewReader(conn))
			}()
		}
	}()
	s.Options.Network = edge.SystemNetwork{}
	s.Write("html/file", strings.Repeat("text ", 20))
	s.Write("nginx.conf", `error_log stderr alert; http { access_log off;
		upstream shop { server unix:`+sockets+`/shop; keepalive 2; }
		proxy_http_version 1.1; proxy_set_header Connection ""; `+http+`
		server { listen unix:`+sockets+"/edge; "+server+"} }")
	s.Boot()
	return s
}

// exchange returns all that the server answers to a connection's input.
func (s fuzzed) exchange(t *testing.T, sent string, thenEOF bool) string {
	conn, err := net.Dial("unix", s.sockets+"/edge")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	go func() {
		_, _ = io.WriteString(conn, sent)
		if thenEOF {
			_ = conn.(*net.UnixConn).CloseWrite()
		}
	}()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	answer, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection never ended")
	}
	if logged := s.Logged(); logged != "" {
		t.Errorf("the server raised an alert: %s", logged)
	}
	return string(answer)
}

func (s fuzzed) get(t *testing.T, path, field string) string {
	return s.exchange(t, "GET "+path+" HTTP/1.1\r\nHost: a\r\nConnection: close\r\n"+field+"\r\n\r\n", false)
}

// FuzzRequest checks that whatever a client sends, the upstream gets only whole requests that edge has checked.
func FuzzRequest(f *testing.F) {
	for _, c := range seeds(f, "wire", "static", "more") {
		for _, s := range c.Steps {
			if len(s.Raw) < 1000 && s.Raw != "" {
				f.Add(s.Raw)
			} else {
				_, target, _ := strings.Cut(s.Request, " /")
				if len(s.Send) > 0 {
					f.Add("GET /file?" + target + " HTTP/1.1\r\nHost: a\r\n" +
						strings.Join(s.Send, "\r\n") + "\r\n\r\n")
				}
			}
		}
	}
	var invalid atomic.Pointer[error]
	s := startFuzzed(f, `proxy_set_header Checked $uri$arg_a$cookie_a$remote_user; proxy_ignore_client_abort on;
		gzip on; gzip_types *; set_real_ip_from unix:; real_ip_header X-Forwarded-For; real_ip_recursive on;`,
		`location / { proxy_pass http://shop; } location /a { proxy_pass http://shop/b$uri; }
		location /file { valid_referers a.*; add_header R $invalid_referer; }`,
		func(conn net.Conn, in *bufio.Reader) {
			err := readValidRequest(in)
			for ; err == nil; err = readValidRequest(in) {
				_, _ = io.WriteString(conn, "HTTP/1.1 204 OK\r\n\r\n")
			}
			if !errors.Is(err, io.EOF) {
				invalid.Store(&err)
			}
		})
	f.Fuzz(func(t *testing.T, sent string) {
		s.exchange(t, sent, true)
		if next := s.get(t, "/", "DNT: 1"); !strings.HasPrefix(next, "HTTP/1.1 204") {
			t.Errorf("the next client got %q", next)
		}
		if err := invalid.Swap(nil); err != nil {
			t.Error(*err)
		}
	})
}

var (
	validHead = regexp.MustCompile(`^[A-Z_-]+ /[^\x00- ]* HTTP/1\.1\r\n(?:[^\x00- :]+: [^\x00\r\n]*\r\n)+\r\n$`)
	framing   = regexp.MustCompile(`(?i)\n(?:content-length|transfer-encoding): (\d*)`)
)

// readValidRequest reads a request as the most literal of servers would. It returns io.EOF if none comes.
func readValidRequest(in *bufio.Reader) error {
	var head string
	for !strings.HasSuffix(head, "\r\n\r\n") {
		line, err := in.ReadString('\n')
		head += line
		if head == "" {
			return io.EOF
		} else if err != nil {
			break
		}
	}
	lengths := framing.FindAllStringSubmatch(head, -1)
	length := 0
	if len(lengths) == 1 {
		_, _ = fmt.Sscan(lengths[0][1], &length)
	}
	_, err := in.Discard(length)
	if err != nil || len(lengths) > 1 || !validHead.MatchString(head) || !strings.Contains(head, "\nChecked: /") {
		return fmt.Errorf("the upstream got %q, and its body is whole: %v", head, err == nil)
	}
	return nil
}

// FuzzUpstreamResponse checks that whatever an upstream answers, none of it reaches the next client.
func FuzzUpstreamResponse(f *testing.F) {
	for _, c := range seeds(f, "proxy", "cache", "more") {
		for _, s := range c.Steps {
			if a := s.Origin["A"]; a.Raw != nil && len(*a.Raw) > 0 {
				f.Add(fmt.Sprint((*a.Raw)[0]))
			} else if a.Headers != nil {
				f.Add("HTTP/1.1 200 OK\r\n" + strings.Join(*a.Headers, "\r\n") + "\r\nContent-Length: 2\r\n\r\nok")
			}
		}
	}
	var pending atomic.Pointer[string]
	s := startFuzzed(f, `proxy_cache_path cache keys_zone=pages:64k max_size=1m; proxy_cache_valid any 1h;
		proxy_cookie_domain shop $host; proxy_cookie_path ~^/(.*) /a/$1; proxy_cookie_flags ~ secure;
		proxy_redirect / /a/; gzip on; charset utf-8; expires 1h; add_header Cookie $upstream_cookie_a;`,
		`location / { proxy_pass http://shop; }
		location /first { proxy_pass http://shop; proxy_cache pages; proxy_read_timeout 5ms; }`,
		func(conn net.Conn, in *bufio.Reader) {
			for request, err := http.ReadRequest(in); err == nil; request, err = http.ReadRequest(in) {
				answer := "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nmine"
				if strings.HasPrefix(request.URL.Path, "/first") {
					answer = *cmp.Or(pending.Swap(nil), &answer)
				}
				_, _ = io.WriteString(conn, answer)
			}
		})
	f.Fuzz(func(t *testing.T, answer string) {
		if len(answer) > 16<<10 { // what comes after a response must arrive with it, or no proxy could tell
			return
		}
		pending.Store(&answer)
		first := "/first/" + rand.Text()
		s.get(t, first, "Accept-Encoding: gzip")
		s.get(t, first, "Range: bytes=1-")
		next := s.get(t, "/next/shopper", "DNT: 1")
		if !strings.HasPrefix(next, "HTTP/1.1 200") || !strings.HasSuffix(next, "\r\n\r\nmine") {
			t.Errorf("the next client got %q", next)
		}
	})
}
