package cosocket_test

import (
	"net"
	"testing"

	"github.com/miekg/dns"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestNamesGoThroughTheResolver(t *testing.T) {
	w := edgetest.New(t)
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	w.Must(err)
	defer socket.Close()
	go func() {
		_ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(func(out dns.ResponseWriter, query *dns.Msg) {
			reply := new(dns.Msg).SetRcode(query, dns.RcodeNameError)
			record, _ := dns.NewRR("shop.test. A 127.0.0.1")
			if query.Question[0].Name == "shop.test." {
				reply.Rcode = dns.RcodeSuccess
				reply.Answer = []dns.RR{record}
			}
			_ = out.WriteMsg(reply)
		}))
	}()
	w.Network.Allow(socket.LocalAddr().String())
	w.Origin("9001", mirror)
	w.Start("resolver "+socket.LocalAddr().String()+" ipv6=off;", content("/", `
		show(ngx.socket.tcp():connect("Shop.test", 9001))
		show(ngx.socket.tcp():connect("none.test", 9001))`))
	w.Get("/").Want(200, lines("1", "nil none.test could not be resolved (3: Host not found)"))
}

func TestOnlySoManyPoolsKeepConnections(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Origin("9001", mirror)
		w.Start("lua_timeout 1m;", content("/", `
			local function use(pool)
				local sock = assert(ngx.socket.connect("127.0.0.1", 9001, {pool = pool}))
				return sock:getreusedtimes(), sock:setkeepalive()
			end
			for i = 1, 4097 do use(i) end
			show(use(4096), use(4097))`))
		w.Get("/").Want(200, "1 0 1\n")
	})
}
