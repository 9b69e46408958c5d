package conformance

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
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
	f.Fuzz(func(t *testing.T, http, server string) {
		if costly.MatchString(http + server) {
			return
		}
		w := edgetest.New(t)
		w.Configure(http, server)
		_, err := edge.Check(w.Options)
		if _, placed := errors.AsType[*nginxconf.Error](err); err != nil && !placed {
			t.Fatalf("refused without a line: %v", err)
		}
	})
}

func wantNoPanic(w *edgetest.World) {
	if strings.Contains(w.Logged(), "[alert]") {
		w.Error("the server raised an alert")
	}
}

// rawOrigin gives each connection to serve, and then closes it.
func rawOrigin(w *edgetest.World, serve func(net.Conn, *bufio.Reader)) {
	listener := w.Listen(memoryPorts["A"])
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn, bufio.NewReader(conn))
			}()
		}
	}()
}

const keptAlive = `upstream shop { server 127.0.0.1:9001; keepalive 2; } proxy_http_version 1.1;`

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
	f.Fuzz(func(t *testing.T, sent string) {
		edgetest.Run(t, func(w *edgetest.World) {
			rawOrigin(w, func(conn net.Conn, in *bufio.Reader) {
				for readValidRequest(w, in) {
					_, _ = io.WriteString(conn, "HTTP/1.1 204 OK\r\n\r\n")
				}
			})
			w.Write("html/file", strings.Repeat("text ", 20))
			w.Start(keptAlive+`proxy_set_header Connection ""; proxy_set_header Checked $uri$arg_a$cookie_a$remote_user;
				gzip on; gzip_types *;
				set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For; real_ip_recursive on;`,
				"location / { proxy_pass http://shop; } location /a { proxy_pass http://shop/b$uri; } "+
					"location /file { valid_referers a.*; add_header R $invalid_referer; }")
			conn := w.Dial()
			go func() { _, _ = io.WriteString(conn, sent) }()
			w.Must(conn.SetDeadline(time.Now().Add(time.Hour)))
			if _, err := io.Copy(io.Discard, conn); err != nil {
				t.Errorf("the connection never ended: %v", err)
			}
			w.Get("/").Want(204)
			wantNoPanic(w)
		})
	})
}

var (
	validHead = regexp.MustCompile(`^[A-Z_-]+ /[^\x00- ]* HTTP/1\.1\r\n(?:[^\x00- :]+: [^\x00\r\n]*\r\n)+\r\n$`)
	framing   = regexp.MustCompile(`(?i)\n(?:content-length|transfer-encoding): (\d*)`)
)

// readValidRequest reads a request as the most literal of servers would.
func readValidRequest(w *edgetest.World, in *bufio.Reader) bool {
	var head string
	for !strings.HasSuffix(head, "\r\n\r\n") {
		line, err := in.ReadString('\n')
		head += line
		if head == "" {
			return false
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
		w.Errorf("the upstream got %q, %v", head, err)
		return false
	}
	return true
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
	f.Fuzz(func(t *testing.T, answer string) {
		if len(answer) > 16<<10 { // what comes after a response must arrive with it, or no proxy could tell
			return
		}
		edgetest.Run(t, func(w *edgetest.World) {
			var answered atomic.Bool
			rawOrigin(w, func(conn net.Conn, in *bufio.Reader) {
				for _, err := http.ReadRequest(in); err == nil; _, err = http.ReadRequest(in) {
					if answered.Swap(true) {
						_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nmine")
					} else {
						_, _ = io.WriteString(conn, answer)
					}
				}
			})
			w.Start(
				keptAlive+
					`proxy_set_header Connection ""; proxy_cache_path cache keys_zone=pages:64k; proxy_cache pages;
						proxy_cache_valid any 1h;
				proxy_cookie_domain shop $host; proxy_cookie_path ~^/(.*) /a/$1; proxy_cookie_flags ~ secure;
				proxy_redirect / /a/;
				gzip on; charset utf-8; expires 1h; add_header Cookie $upstream_cookie_a;`,
				"location / { proxy_pass http://shop; }")
			w.Get("/first", "Accept-Encoding: gzip")
			w.Get("/first", "Range: bytes=1-")
			w.Get("/next/shopper").Want(200, "mine")
			wantNoPanic(w)
		})
	})
}
