package cosocket_test

import (
	"io"
	"strings"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestRedisConnectionsAreReusedOnlyWithTheSameOptions(t *testing.T) {
	w := edgetest.New(t)
	w.Start("", content("/", `
		local function try(options)
			local red = require("resty/redis"):new()
			local ok, err = red:connect("127.0.0.1", %s, options)
			if not ok then return show(err:match("^[^:]+")) end
			show(red:get_reused_times(), (red:incr("n")), red:set_keepalive())
		end
		try({password = "secret", db = 1})
		try({password = "secret", db = 1})
		try({password = "secret", username = "default"})
		try({password = "guess", db = 1})
		try({password = "secret", db = 99})
		try()`, w.Redis("--requirepass", "secret")))
	w.Get("/").Want(200,
		lines("0 1 1", "1 2 1", "0 1 1", "failed to authenticate", "failed to select database 99", "0 false 1"))
}

func TestRedisStateDoesNotReachThePool(t *testing.T) {
	w := edgetest.New(t)
	w.Start("", content("/", `
		local function connect()
			local red = require("resty.redis"):new()
			assert(red:connect("127.0.0.1", %s))
			return red
		end
		local red, other = connect(), connect()
		show(rawget(red, "_sock"):getreusedtimes())
		red:multi()
		show(red:set_keepalive())
		red:discard()
		red:set_timeout(20)
		show(red:blpop("none", 5))
		show(red:set_keepalive(), connect():get_reused_times())

		red = connect()
		show(#red:subscribe("a", "b"))
		other:publish("a", "early")
		show(red:subscribe("c")[2], red:read_reply()[3], #red:unsubscribe(), red:set_keepalive())`, w.Redis()))
	w.Get("/").Want(200, lines("0", "nil in transaction", "nil timeout", "1 0", "2", "c early 3 1"))
}

func TestRedisRepliesInPiecesAndBadOnes(t *testing.T) {
	for reply, want := range map[string]string{
		"*3\r\n$4\r\na\r\nb\r\n*1\r\n:-7\r\n$0\r\n\r\n": "a\r\nb -7 ",
		"HTTP/1.1 400\r\n":                      `unknown prefix: "72"`,
		"$9999999999\r\n":                       "bad reply from redis",
		":x\r\n":                                "bad reply from redis",
		strings.Repeat("*1\r\n", 99) + ":1\r\n": "bad reply from redis",
		"$5\r\nab":                              "closed",
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			l := w.Listen("6379")
			go func() {
				netConn, _ := l.Accept()
				defer netConn.Close()
				_, _ = netConn.Read(make([]byte, 100))
				for i := range len(reply) {
					_, _ = io.WriteString(netConn, reply[i:i+1])
				}
			}()
			w.Start("", content("/", `
				local red = require("resty.redis"):new()
				red:connect("127.0.0.1", 6379)
				local reply, err = red:ping()
				if reply then show(reply[1], reply[2][1], reply[3]) else show(err) end`))
			w.Get("/").Want(200, want+"\n")
		})
	}
}
