package queue_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

// The limit on the size of files is the whole process's, so this test is not parallel.
func TestFullDiskNeverGetsATicket(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("", "", "", locations)
		var usual syscall.Rlimit
		s.Must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
		s.Must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
		var accepted []string
		for i := range 200 {
			name := strconv.Itoa(i)
			if reply := s.post("/", name, "X-Filler: "+strings.Repeat("x", 7000)); reply.Status == http.StatusAccepted {
				accepted = append(accepted, name)
			} else {
				reply.Want(503).With("Retry-After", "1")
			}
		}
		s.Must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
		s.want("some got a ticket, and some did not", len(accepted) > 0 && len(accepted) < 200, true)
		s.WantLogged("file too large")

		last := s.order("/", "last")
		s.Stop()
		s.open()
		s.boot()
		s.result(last).Want(200)
		s.want("the orders", s.served(), strings.Join(accepted, " ")+" last")
	})
}

func TestUnreachableStoreNeverGetsATicket(t *testing.T) {
	t.Parallel()
	shared := redistest.Start(t, "appendonly yes", "appendfsync always")
	s := newSale(edgetest.New(t), shared)
	s.start("", "", "limit_zone stock:1m total max=2;", "limit stock;"+locations)
	p := s.order("/", "1")
	shared.Kill()
	s.until("the outage is noticed", func() bool { return strings.Contains(s.Logged(), `store "r" is unavailable`) })
	s.post("/", "refused").Want(503).With("Retry-After", "1")
	s.Get(p.Result).Want(503) // a 404 would tell the shopper to order again

	shared.Restart()
	s.open()
	s.until("the first is delivered", func() bool { return s.result(p).Status == http.StatusOK })
	s.result(s.order("/", "2")).Want(200)
	s.want("the orders", s.served(), "1 2")
	s.want("a warning", strings.Contains(s.Logged(), "is not safe"), false)
}

func TestRequestInDoubtKeepsItsStock(t *testing.T) {
	t.Parallel()
	shared := redistest.Start(t)
	s := newSale(edgetest.New(t), shared)
	s.open()
	s.Configure("store r "+shared.URL()+
		" timeout=1s; upstream shop { server 127.0.0.1:81; } queue_zone q upstream=shop store=r;"+
		"limit_zone stock:1m total max=2;", "limit stock;"+locations)
	s.boot()
	s.result(s.order("/", "1")).Want(200)
	s.WantLogged("appendonly is off")
	shared.Freeze()
	s.post("/", "2").Want(503)
	shared.Thaw() // and runs what it was sent
	s.post("/", "3").Want(429)
}

func TestNodesShareOneDispatcher(t *testing.T) {
	t.Parallel()
	shared := redistest.Start(t)
	a := newSale(edgetest.New(t), shared)
	b := newSale(edgetest.New(t), shared)
	b.origin = a.origin
	shared.Command("set", "edge:1:queue:{q}:leader", "a dead node", "px", "1000")
	var names []string
	var last progress
	for _, s := range []*sale{a, b} {
		s.open()
		s.start("", "", "", locations)
	}
	for i := range 40 {
		names = append(names, strconv.Itoa(i))
		last = []*sale{a, b}[i%2].order("/?delay=2ms", names[i])
	}
	a.result(last).Want(200, "39")
	b.result(last).Want(200, "39")
	for _, paused := range []*sale{a, b} { // one of which leads
		paused.queue().Pause(true)
		names = append(names, "more")
		paused.result(paused.order("/", "more")).Want(200)
		paused.queue().Pause(false)
	}
	a.want("the orders", a.served(), strings.Join(names, " "))
	a.want("the most at once", a.mostAtOnce(), 1)
}

func TestHandoverAwaitsADeliveryAndStartsNone(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", "", locations)
		s.order("/?delay=2s", "1")
		second := s.order("/", "2")
		s.untilCalls(1)
		disk := statedb.Of(s.loaded())
		s.Must(disk.Unlock(s.Context()))
		s.post("/", "refused").Want(503)
		time.Sleep(time.Minute)
		s.want("the orders so far", s.served(), "1")
		s.Must(disk.Relock())
		s.result(second).Want(200)
		s.want("the orders", s.served(), "1 2")
	})
}

func TestBrokenAnswerIsNoResult(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("", "", "", locations)
		broken := s.Origin("81", func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Content-Length", "100")
			_, _ = out.Write([]byte("half"))
		})
		p := s.order("/", "whole")
		s.result(p).Want(202)
		s.Must(broken.Close())
		s.open()
		s.result(p).Want(200, "whole")
	})
}

func TestUpstreamOverTLS(t *testing.T) {
	s := newSale(edgetest.New(t), nil)
	origin := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.Must(origin.Listener.Close())
	origin.Listener = s.Listen("81")
	origin.StartTLS()
	defer origin.Close()
	s.Start("upstream shop { server 127.0.0.1:81; } queue_zone q upstream=https://shop;",
		"proxy_ssl_server_name on;"+locations)
	s.result(s.order("/", "x")).Want(200, "x")
	s.want("the name sent", s.seen()[0].TLS.ServerName, "shop")
}
