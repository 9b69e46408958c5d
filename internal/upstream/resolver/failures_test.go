package resolver_test

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/loopback"
	"github.com/edge/edge/internal/upstream/resolver"
	"github.com/edge/edge/plugin"
)

// behaviour is how a server answers; nil is silence.
type behaviour func(question *dns.Msg) *dns.Msg

func healthy(question *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(question)
	q := question.Question[0]
	reply.Answer = address(q.Name, 1)
	if q.Qtype == dns.TypeAAAA {
		header := dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: dns.ClassINET, Ttl: 300}
		reply.Answer = []dns.RR{&dns.AAAA{Hdr: header, AAAA: net.IPv6loopback}}
	}
	return reply
}

func failing(rcode int) behaviour {
	return func(question *dns.Msg) *dns.Msg { return new(dns.Msg).SetRcode(question, rcode) }
}

var failures = map[string]behaviour{
	"SERVFAIL": failing(dns.RcodeServerFailure),
	"REFUSED":  failing(dns.RcodeRefused),
	"FORMERR":  failing(dns.RcodeFormatError),
	"silence":  func(*dns.Msg) *dns.Msg { return nil },
	"a referral": func(question *dns.Msg) *dns.Msg {
		reply := new(dns.Msg).SetReply(question)
		reply.Ns = []dns.RR{&dns.NS{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeNS}, Ns: "root.test."}}
		return reply
	},
	"cut short over TCP too": func(question *dns.Msg) *dns.Msg {
		reply := new(dns.Msg).SetReply(question)
		reply.Truncated = true
		return reply
	},
	"another name": func(question *dns.Msg) *dns.Msg {
		question.Question[0].Name = "other.test."
		return healthy(question)
	},
}

func forEachFailure(t *testing.T, test func(w *edgetest.World, fail behaviour)) {
	for name, fail := range failures {
		t.Run(name, func(t *testing.T) { edgetest.Run(t, func(w *edgetest.World) { test(w, fail) }) })
	}
}

// serveFailing is healthy but for the questions that when picks.
func serveFailing(w *edgetest.World, port string, fail behaviour, when func(*dns.Msg) bool) {
	l := w.Listen(port)
	go func() {
		for socket, err := l.Accept(); err == nil; socket, err = l.Accept() {
			conn := &dns.Conn{Conn: socket}
			question, err := conn.ReadMsg()
			if err != nil {
				continue
			}
			reply := healthy(question)
			if when(question) {
				reply = fail(question)
			}
			if reply != nil {
				_ = conn.WriteMsg(reply)
			}
		}
	}()
}

func startResolver(w *edgetest.World, arguments string) (r *resolver.Resolver) {
	w.Options.Modules = append(w.Options.Modules, plugin.Module{
		Name: "spy",
		Build: func(b plugin.Block, _ plugin.Chain) error {
			r = cmp.Or(r, resolver.Directive.Get(b))
			return nil
		},
	})
	w.Start("resolver "+arguments+";", "")
	return r
}

func wantAddresses(w *edgetest.World, r *resolver.Resolver, name, want string) (took time.Duration) {
	w.Helper()
	began := time.Now()
	addresses, err := r.Lookup(name, 5*time.Second)
	slices.Sort(addresses)
	if fmt.Sprint(addresses) != want {
		w.Errorf("%s has %v (%v), want %s", name, addresses, err, want)
	}
	return time.Since(began)
}

const both = "[127.0.0.1 ::1]"

func TestAFamilyThatFailsKeepsItsAddresses(t *testing.T) {
	forEachFailure(t, func(w *edgetest.World, fail behaviour) {
		var broken atomic.Uint32
		serveFailing(w, "53", fail, func(q *dns.Msg) bool { return uint32(q.Question[0].Qtype) == broken.Load() })
		r := startResolver(w, "127.0.0.1")
		for _, family := range []uint16{0, dns.TypeA, dns.TypeAAAA} {
			broken.Store(uint32(family))
			wantAddresses(w, r, "app.test", both)
			time.Sleep(time.Hour)
		}
		w.WantLogged("keeps its last addresses")
	})
}

func TestAFailureDoesNotOutlastItself(t *testing.T) {
	for _, family := range []uint16{dns.TypeA, dns.TypeAAAA} {
		forEachFailure(t, func(w *edgetest.World, fail behaviour) {
			var over atomic.Bool
			serveFailing(w, "53", fail, func(q *dns.Msg) bool { return q.Question[0].Qtype == family && !over.Load() })
			r := startResolver(w, "127.0.0.1 valid=1h")
			addresses, _ := r.Lookup("app.test", 5*time.Second)
			if len(addresses) > 1 {
				w.Errorf("got %v", addresses)
			}
			over.Store(true)
			time.Sleep(time.Second)
			_, _ = r.Lookup("app.test", 5*time.Second) // after silence, it only starts the renewal
			time.Sleep(time.Millisecond)
			wantAddresses(w, r, "app.test", both)
		})
	}
}

func TestAnEmptyFamilyLastsNoLongerThanItsServerSays(t *testing.T) {
	soa := []dns.RR{&dns.SOA{
		Hdr: dns.RR_Header{Name: "test.", Rrtype: dns.TypeSOA, Ttl: 3600}, Ns: "ns.test.", Mbox: "a.test.", Minttl: 10,
	}}
	for _, c := range []struct {
		family    uint16
		authority []dns.RR
		lasts     time.Duration
		meanwhile string
	}{
		{dns.TypeA, nil, time.Second, "[::1]"},
		{dns.TypeA, soa, 10 * time.Second, "[::1]"},
		{dns.TypeAAAA, soa, 10 * time.Second, "[127.0.0.1]"},
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			var over atomic.Bool
			empty := func(question *dns.Msg) *dns.Msg {
				reply := new(dns.Msg).SetReply(question)
				reply.Ns = c.authority
				return reply
			}
			serveFailing(w, "53", empty, func(q *dns.Msg) bool { return q.Question[0].Qtype == c.family && !over.Load() })
			r := startResolver(w, "127.0.0.1")
			wantAddresses(w, r, "app.test", c.meanwhile)
			over.Store(true)
			time.Sleep(c.lasts - 1)
			wantAddresses(w, r, "app.test", c.meanwhile)
			time.Sleep(time.Nanosecond)
			wantAddresses(w, r, "app.test", both)
		})
	}
}

func TestOnlyTheFirstCallerWaitsForAFailingFamily(t *testing.T) {
	forEachFailure(t, func(w *edgetest.World, fail behaviour) {
		serveFailing(w, "53", fail, func(q *dns.Msg) bool { return q.Question[0].Qtype == dns.TypeAAAA })
		r := startResolver(w, "127.0.0.1")
		wantAddresses(w, r, "app.test", "[127.0.0.1]")
		for range 30 {
			time.Sleep(time.Second)
			if took := wantAddresses(w, r, "app.test", "[127.0.0.1]"); took > 0 {
				w.Errorf("a caller waited %v", took)
			}
		}
		time.Sleep(time.Minute)
	})
}

func TestABadRouteIsTriedOnce(t *testing.T) {
	for servers, when := range map[string]func(*dns.Msg) bool{
		"127.0.0.1:53 127.0.0.1:54 127.0.0.1:55": func(*dns.Msg) bool { return true }, // nothing listens on 54
		"127.0.0.1:53":                           func(q *dns.Msg) bool { return q.IsEdns0() != nil },
	} {
		forEachFailure(t, func(w *edgetest.World, fail behaviour) {
			serveFailing(w, "53", fail, when)
			serveFailing(w, "55", nil, func(*dns.Msg) bool { return false })
			r := startResolver(w, servers)
			wantAddresses(w, r, "app.test", both)
			if took := wantAddresses(w, r, "api.test", both); took > 0 {
				w.Errorf("the second name took %v", took)
			}
		})
	}
}

func TestAnAnswerCountsAfterItsQuestionWasSentAgain(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		serve(w, func(name string, reply *dns.Msg) {
			time.Sleep(3 * time.Second)
			reply.Answer = address(name, 1)
		})
		wantAddresses(w, startResolver(w, "127.0.0.1 ipv6=off"), "app.test", "[127.0.0.1]")
		time.Sleep(time.Minute)
	})
}

func TestEveryUserOfTheResolverOutlastsAnOutage(t *testing.T) {
	forEachFailure(t, func(w *edgetest.World, fail behaviour) {
		var down atomic.Bool
		serveFailing(w, "53", fail, func(*dns.Msg) bool { return down.Load() })
		w.Origin("9000", func(http.ResponseWriter, *http.Request) {})
		w.Start("resolver 127.0.0.1 ipv6=off; upstream app { server a.test:9000 resolve; }", `
			location /group { proxy_pass http://app; }
			location /variable { set $to b.test:9000; proxy_pass http://$to; }
			location /lua { content_by_lua_block { assert(ngx.socket.tcp():connect("c.test", 9000)) } }`)
		for range 3 {
			w.Get("/group").Want(200)
			w.Get("/variable").Want(200)
			w.Get("/lua").Want(200)
			down.Store(true)
			time.Sleep(time.Minute)
		}
		down.Store(false)
		time.Sleep(time.Minute)
	})
}

func TestADatagramCutInsideARecordIsAskedForOverTCP(t *testing.T) {
	w := edgetest.New(t)
	at := "127.0.0.1:" + loopback.ReservePort(t)
	w.Network.Allow(at)
	datagrams, err := net.ListenPacket("udp4", at)
	w.Must(err)
	defer datagrams.Close()
	stream, err := net.Listen("tcp4", at)
	w.Must(err)
	defer stream.Close()
	handler := dns.HandlerFunc(func(to dns.ResponseWriter, question *dns.Msg) {
		reply := healthy(question)
		reply.Truncated = to.LocalAddr().Network() == "udp"
		packed, _ := reply.Pack()
		if reply.Truncated {
			packed = packed[:len(packed)-3]
		}
		_, _ = to.Write(packed)
	})
	go func() { _ = dns.ActivateAndServe(nil, datagrams, handler) }()
	go func() { _ = dns.ActivateAndServe(stream, nil, handler) }()
	wantAddresses(w, startResolver(w, at), "app.test", both)
}
