package resolver_test

import (
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/edge/edge/internal/edgetest"
)

func TestNamesFollowDNS(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		var last atomic.Int32
		last.Store(1)
		l := w.Listen("53")
		go func() {
			for socket, err := l.Accept(); err == nil; socket, err = l.Accept() {
				conn := &dns.Conn{Conn: socket}
				if question, err := conn.ReadMsg(); err == nil {
					reply := new(dns.Msg).SetReply(question)
					header := dns.RR_Header{Name: "app.test.", Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 10}
					reply.Answer = []dns.RR{&dns.A{Hdr: header, A: net.IPv4(127, 0, 0, byte(last.Load()))}}
					_ = conn.WriteMsg(reply)
				}
			}
		}()
		w.Origin("9000", func(http.ResponseWriter, *http.Request) {})
		w.Start("resolver 127.0.0.1 ipv6=off; upstream app { server app.test:9000 resolve; } add_header X-At $upstream_addr;",
			"location /group { proxy_pass http://app; } location /variable { set $to app.test:9000; proxy_pass http://$to; }")
		last.Store(2)
		for _, want := range []string{"127.0.0.1:9000", "127.0.0.2:9000"} {
			w.Get("/group").Want(200).With("X-At", want)
			w.Get("/variable").Want(200).With("X-At", want)
			time.Sleep(12 * time.Second)
		}
	})
}
