package loadshed_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

const shop = `
	priority $arg_p;
	add_header Why "$edge_reason $edge_rule" always;
	location /        { proxy_pass http://127.0.0.1:81; }
	location /free    { proxy_pass http://127.0.0.1:81; limit_resource off; }
	location /paged   { proxy_pass http://127.0.0.1:81; error_page 503 /page; }
	location /spare   { proxy_pass http://127.0.0.1:81; fallback text=busy; }
	location /metrics { metrics; }
`

func TestRequestsAreShedByPriority(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Shop("81")
		w.Start("limit_resource requests=50;", shop)
		held := 0
		for _, step := range []struct {
			held         int
			shed, served string
		}{{40, "crawler", "low"}, {45, "low", "normal"}, {49, "normal", "high"}, {50, "high", "critical"}} {
			for ; held < step.held; held++ {
				defer w.Later("/?p=critical&delay=10s")()
			}
			w.Get("/?p="+step.shed).Want(503).With("Why", "resource requests").With("Retry-After", "1")
			w.Get("/?p=" + step.served).Want(200)
		}
		w.Get("/free").Want(200)
		w.Get("/metrics").Want(200)
		w.Get("/spare").Want(200, "busy").With("Edge-Fallback", "text; reason=resource")
		w.Get("/paged").Want(503, "#56")
		w.WantLogged("limit_resource is shedding load, to keep to its limit on requests")

		w.Must(w.Server.Reload())
		w.Get("/").Want(503)
		time.Sleep(10 * time.Second)
		w.Get("/?p=crawler").Want(200)
	})
}

func TestARefusalFreesItsConnection(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Shop("81")
		w.Start("limit_resource connections=2;", shop)
		first := w.Dial()
		defer func() { _ = first.Close() }()
		w.Get("/").Want(200)
		second := w.Dial()
		time.Sleep(time.Millisecond)
		w.Get("/?p=critical").Want(200)

		third := w.Dial()
		_, _ = fmt.Fprint(third, "GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
		start := time.Now()
		text, _ := io.ReadAll(third)
		if !strings.Contains(string(text), "Why: resource connections") || time.Since(start) > 0 {
			t.Errorf("the connection ended after %v, with %q", time.Since(start), text)
		}
		w.Must(second.Close())
		time.Sleep(time.Millisecond)
		w.Get("/").Want(200)
	})
}

func TestTheProcessIsMeasured(t *testing.T) {
	for _, resource := range []string{"memory", "files"} {
		for share, status := range map[string]int{"0.0000001%": 503, "100%": 200} {
			edgetest.Run(t, func(w *edgetest.World) {
				w.Shop("81")
				w.Start("limit_resource "+resource+"="+share+";", shop)
				time.Sleep(time.Second)
				reply := w.Get("/").Want(status)
				if status == 503 {
					reply.With("Why", "resource "+resource)
				}
				w.Get("/?p=critical").Want(200)
			})
		}
	}
}

func TestABusyProcessorIsPaced(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Shop("81")
		w.Start("limit_resource cpu=0.0000001%;", shop)
		for range 10 {
			w.Get("/?p=critical&delay=100ms").Want(200)
		}
		served := 0
		for _, reply := range edgetest.Together(20, func(int) edgetest.Reply { return w.Get("/") }) {
			if reply.Status == 200 {
				served++
			} else {
				reply.Want(503).With("Why", "resource cpu").After(50 * time.Millisecond)
			}
		}
		if served == 0 || served > 5 {
			t.Errorf("%d of 20 were served", served)
		}
		w.Get("/?p=high").Want(200)
		w.Get("/?p=critical").Want(200).After(0)
	})
}

func TestBadLimitsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"cpu=80": "invalid share", "memory=0%": "more than 0%", "files=101%": "invalid share",
		"requests=0": "must be between", "disk=1%": "invalid parameter", "off cpu=1%": "invalid parameter",
	} {
		w := edgetest.New(t)
		w.Configure("limit_resource "+args+";", "")
		if _, err := edge.Check(w.Options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
