package queue_test

import (
	"testing"

	"github.com/edge/edge/internal/testkit/browsertest"
	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestPauseOutlivesARestart(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", "", s.Admin()+locations)
		s.API("root", "PUT queues/q", `{"state": "paused"}`).Want(200)
		p := s.order("/", "1")
		s.Stop()
		s.boot()
		s.result(p).Want(202)
		s.Get("/metrics").Has(`edge_queue_depth{queue="q"} 1`)
		s.API("root", "PUT queues/q", `{"state": "running"}`).Want(200)
		s.result(p).Want(200).After(0)
	})
}

func TestFormLandsOnItsAnswerInABrowser(t *testing.T) {
	s := newSale(edgetest.New(t), nil)
	tab := browsertest.Open(s.World)
	s.start("", "", "", locations+`location = /favicon.ico { return 204; } location = /form { default_type text/html;
		return 200 '<form method="post" action="/buy"><button name="sku" value="phone">Buy</button></form>'; }`)
	s.order("/", "ahead")
	tab.Go("http://" + tab.Host + "/form")
	tab.Click("button")
	tab.Await("#position", "2")
	s.open()
	tab.Await("body", "sku=phone")
	s.want("the orders", s.served(), "ahead sku=phone")
}
