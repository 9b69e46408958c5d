package cosocket_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// prelude gives a script show, which writes its arguments as one line.
const prelude = `local function show(...)
	local t = {...} for i = 1, select("#", ...) do t[i] = tostring(t[i]) end
	ngx.say((table.concat(t, " "):gsub(" nil$", "")))
end
`

func content(path, code string, args ...any) string {
	return "location " + path + " { content_by_lua_block {\n" + prelude + fmt.Sprintf(code, args...) + "\n} }\n"
}

func lines(text ...string) string { return strings.Join(text, "\n") + "\n" }

// serve runs handle for each connection to a real socket, and returns the arguments that connect to it.
func serve(w *edgetest.World, kind, address string, handle func(net.Conn)) string {
	l, err := net.Listen(kind, address)
	w.Must(err)
	w.Cleanup(func() { _ = l.Close() })
	go func() {
		for netConn, err := l.Accept(); err == nil; netConn, err = l.Accept() {
			go func(netConn net.Conn) {
				defer netConn.Close()
				handle(netConn)
			}(netConn)
		}
	}()
	return admit(w, l.Addr())
}

func admit(w *edgetest.World, address net.Addr) string {
	w.Network.Allow(address.String())
	if host, port, err := net.SplitHostPort(address.String()); err == nil {
		return fmt.Sprintf("%q, %s", host, port)
	}
	return fmt.Sprintf("%q", "unix:"+address.String())
}

func echo(netConn net.Conn) { _, _ = io.Copy(netConn, netConn) }

func TestOneThreadWritesMoreThanTheBuffersHoldWhileAnotherReads(t *testing.T) {
	dir, err := os.MkdirTemp("", "") // the path of a socket must be short
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	for kind, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(dir, "s")} {
		w := edgetest.New(t)
		w.Start("", content("/", `
			local sock, data = assert(ngx.socket.connect(%s)), ("0123456789abcdef"):rep(1024 * 1024)
			local writer = ngx.thread.spawn(sock.send, sock, data)
			show(sock:send("x"))
			show(sock:receive(#data) == data, ngx.thread.wait(writer))
			show(sock:setoption("keepalive", true), sock:getoption("keepalive") ~= 0, sock:setoption("linger", 1))
			show(sock:setkeepalive())`, serve(w, kind, address, echo)))
		w.Get("/").Want(200,
			lines("nil socket busy writing", "true true 16777216", "true true nil unsupported option linger", "1"))
	}
}

func TestAWriteTimesOut(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		l := w.Listen("9001")
		go func() { _, _ = l.Accept() }()
		w.Start("lua_socket_send_timeout 3s;", content("/", `
			local sock = assert(ngx.socket.connect("127.0.0.1", 9001))
			show(sock:send("x"))
			show(sock:send("x"))`))
		w.Get("/").Want(200, lines("nil timeout", "nil closed")).After(3 * time.Second)
		w.WantLogged("lua tcp socket write timed out")
	})
}

func TestAConnectTimesOutAndMayGoUnlogged(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Listen("9001")
		w.Start("lua_socket_connect_timeout 2s; lua_socket_log_errors off;",
			content("/", `show(ngx.socket.connect("127.0.0.1", 9001))`))
		w.Get("/").Want(200, "nil timeout\n").After(2 * time.Second)
		if strings.Contains(w.Logged(), "timed out") {
			w.Error("the failure was logged")
		}
	})
}

func TestAPoolDropsAConnectionThatIsNotIdle(t *testing.T) {
	w := edgetest.New(t)
	peers := make(chan net.Conn, 3)
	w.Start("", content("/", `
		local sock = assert(ngx.socket.connect(%s))
		show(sock:getreusedtimes(), sock:setkeepalive())`, serve(w, "tcp", "127.0.0.1:0", func(netConn net.Conn) {
		peers <- netConn
		_, _ = io.Copy(io.Discard, netConn)
	})))
	w.Get("/").Want(200, "0 1\n")
	for _, spoil := range []func(net.Conn){
		func(c net.Conn) { _ = c.Close() }, func(c net.Conn) { _, _ = io.WriteString(c, "stray") },
	} {
		w.Get("/").Want(200, "1 1\n")
		spoil(<-peers)
		time.Sleep(100 * time.Millisecond)
		w.Get("/").Want(200, "0 1\n")
	}
}

func TestSocketsAreClosedHoweverARequestEnds(t *testing.T) {
	const open = `local sock = assert(ngx.socket.connect("127.0.0.1", 9001, {pool_size = 1, backlog = 0})) `
	for name, location := range map[string]string{
		"return":      "content_by_lua_block { " + open + " }",
		"error":       "content_by_lua_block { " + open + " error('x') }",
		"exit":        "access_by_lua_block { " + open + " ngx.exit(403) }",
		"early phase": "rewrite_by_lua_block { " + open + " } empty_gif;",
		"exec":        "content_by_lua_block { " + open + " ngx.exec('/none') }",
		"thread":      "content_by_lua_block { " + open + " ngx.thread.spawn(sock.receive, sock) ngx.exit(200) }",
		"abort":       "lua_check_client_abort on; content_by_lua_block { " + open + " sock:receive() }",
		"timer":       "content_by_lua_block { ngx.timer.at(0, function() " + open + " end) }",
	} {
		t.Run(name, func(t *testing.T) {
			edgetest.Run(t, func(w *edgetest.World) {
				l := w.Listen("9001")
				w.Start("", "location = / { "+location+" }")
				for range 2 { // the second finds the pool's one place free
					go w.Do(edgetest.Request{Line: "GET /", Timeout: time.Second})
					netConn, err := l.Accept()
					w.Must(err)
					_ = netConn.SetReadDeadline(time.Now().Add(2 * time.Second)) // it may be closed already
					_, err = io.ReadAll(netConn)
					w.Must(err)
					time.Sleep(time.Second)
				}
			})
		})
	}
}

func TestDatagrams(t *testing.T) {
	w := edgetest.New(t)
	peer, err := net.ListenPacket("udp", "127.0.0.1:0")
	w.Must(err)
	defer peer.Close()
	go func() {
		data := make([]byte, 100)
		for n, from, err := peer.ReadFrom(data); err == nil; n, from, err = peer.ReadFrom(data) {
			_, _ = peer.WriteTo(data[:n], from)
		}
	}()
	w.Start("", content("/", `
		local sock = ngx.socket.udp()
		show(sock:send("x"))
		show(sock:setpeername(%s), sock:send({"a", 1}), sock:send("second"))
		show(sock:receive(), sock:receive(3))
		sock:settimeout(20)
		show(sock:receive())
		show(sock:close(), sock:close())`, admit(w, peer.LocalAddr())))
	w.Get("/").Want(200, lines("nil closed", "1 1 1", "a1 sec", "nil timeout", "1 nil closed"))
}

func TestPhasesThatCannotWait(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `location / { return 200; log_by_lua_block { ngx.socket.tcp() } }`)
		w.Get("/").Want(http.StatusOK)
		time.Sleep(time.Second)
		w.WantLogged("API disabled in the context of log_by_lua*")
	})
}
