package cosocket_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestTheRawSocketAfterAnUpgrade(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("lua_check_client_abort on;", content("/", `
			ngx.status, ngx.header.Upgrade = 101, "lines"
			ngx.send_headers()
			ngx.flush(true)
			local sock = assert(ngx.req.socket(true))
			ngx.thread.spawn(function() ngx.sleep(1) sock:send("tick\n") end)
			sock:send(sock:receive():upper() .. "\n")
			sock:send(sock:receive():upper() .. "\n")`))
		netConn := w.Dial()
		go func() {
			_, _ = io.WriteString(netConn, "GET / HTTP/1.1\r\nHost: a\r\n\r\nearly\n")
			time.Sleep(2 * time.Second)
			_, _ = io.WriteString(netConn, "late\n")
		}()
		got, err := io.ReadAll(netConn)
		text := string(got)
		if err != nil || !strings.HasPrefix(text, "HTTP/1.1 101") ||
			!strings.HasSuffix(text, "\r\n\r\nEARLY\ntick\nLATE\n") {
			w.Errorf("got %q, %v", got, err)
		}
	})
}

func TestTheBodySocketHasItsOwnTimeout(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", content("/", `
			local sock = assert(ngx.req.socket())
			sock:settimeout(700)
			show(sock:receive(4))
			show(ngx.req.socket())`))
		w.Do(edgetest.Request{Raw: "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nab"}).
			Want(200, lines("nil timeout ab", "nil request body already exists")).After(700 * time.Millisecond)
	})
}
