package resolver_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/upstream/resolver"
)

// serve answers DNS questions on the world's network.
func serve(w *edgetest.World, answer func(name string, reply *dns.Msg)) {
	l := w.Listen("53")
	go func() {
		for socket, err := l.Accept(); err == nil; socket, err = l.Accept() {
			conn := &dns.Conn{Conn: socket}
			if question, err := conn.ReadMsg(); err == nil {
				reply := new(dns.Msg).SetReply(question)
				answer(question.Question[0].Name, reply)
				_ = conn.WriteMsg(reply)
			}
		}
	}()
}

func address(name string, last byte) []dns.RR {
	return []dns.RR{
		&dns.A{
			Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 10},
			A:   net.IPv4(127, 0, 0, last),
		},
	}
}

func TestAliasesAreFollowedAndFailuresGive502(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		serve(w, func(name string, reply *dns.Msg) {
			if target := map[string]string{"alias.": "app.", "loop.": "loop."}[name]; target != "" {
				reply.Answer = []dns.RR{
					&dns.CNAME{
						Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeCNAME, Class: dns.ClassINET}, Target: target,
					},
				}
			} else if name == "app." {
				reply.Answer = address(name, 1)
			} else {
				reply.Rcode = dns.RcodeNameError
			}
		})
		w.Origin("9000", func(http.ResponseWriter, *http.Request) {})
		w.Start("resolver 127.0.0.1 ipv6=off;", "location / { proxy_pass http://$arg_to:9000; }")
		w.Get("/?to=alias").Want(200)
		w.Get("/?to=loop").Want(502)
		w.Get("/?to=none").Want(502)
		w.WantLogged("none could not be resolved (3: Host not found)")
	})
}

func TestNamesFollowDNS(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		var last atomic.Int32
		last.Store(1)
		serve(w, func(name string, reply *dns.Msg) { reply.Answer = address(name, byte(last.Load())) })
		w.Origin("9000", func(http.ResponseWriter, *http.Request) {})
		w.Start("resolver 127.0.0.1 ipv6=off; upstream app { server app.test:9000 resolve; } "+
			"add_header X-At $upstream_addr;",
			"location /group { proxy_pass http://app; } location /variable { set $to app.test:9000; "+
				"proxy_pass http://$to; }")
		last.Store(2)
		for _, want := range []string{"127.0.0.1:9000", "127.0.0.2:9000"} {
			w.Get("/group").Want(200).With("X-At", want)
			w.Get("/variable").Want(200).With("X-At", want)
			time.Sleep(12 * time.Second)
		}
	})
}

// startSlowResolver returns a resolver whose server takes a second, and answers its Nth question with 127.0.0.N.
func startSlowResolver(w *edgetest.World) (r *resolver.Resolver, questions *atomic.Int32) {
	questions = new(atomic.Int32)
	serve(w, func(name string, reply *dns.Msg) {
		time.Sleep(time.Second)
		reply.Answer = address(name, byte(questions.Add(1)))
	})
	return startResolver(w, "127.0.0.1 ipv6=off"), questions
}

// lookUp gives up after leaveAfter, and says what it got and when.
func lookUp(r *resolver.Resolver, leaveAfter time.Duration) string {
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), leaveAfter)
	defer cancel()
	addresses, err := r.LookupUntil(func() context.Context { return ctx }, "app.test", time.Minute)
	return fmt.Sprint(addresses, " ", err, " after ", time.Since(began))
}

func TestACallerThatLeavesDoesNotEndASharedQuery(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		r, questions := startSlowResolver(w)
		var others sync.WaitGroup
		for range 10 {
			others.Go(func() {
				time.Sleep(100 * time.Millisecond)
				if got := lookUp(r, time.Hour); got != "[127.0.0.1] <nil> after 900ms" {
					w.Errorf("a caller that stayed got %s", got)
				}
			})
		}
		if got := lookUp(r, 200*time.Millisecond); got != "[] context deadline exceeded after 200ms" {
			w.Errorf("the caller that left got %s", got)
		}
		others.Wait()
		if questions.Load() != 1 {
			w.Errorf("the server had %d questions", questions.Load())
		}
	})
}

func TestThePreviousAnswerStandsWhileItIsRenewed(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		r, _ := startSlowResolver(w)
		for i, step := range []struct {
			sleep, leaveAfter time.Duration
			want              string
		}{
			{0, time.Hour, "[127.0.0.1] <nil> after 1s"},
			{9 * time.Second, time.Hour, "[127.0.0.1] <nil> after 0s"},
			{time.Second, time.Millisecond, "[] context deadline exceeded after 1ms"},
			{0, time.Hour, "[127.0.0.1] <nil> after 0s"},
			{time.Second, time.Hour, "[127.0.0.2] <nil> after 0s"},
		} {
			time.Sleep(step.sleep)
			if got := lookUp(r, step.leaveAfter); got != step.want {
				w.Errorf("step %d: got %s, want %s", i+1, got, step.want)
			}
		}
	})
}
