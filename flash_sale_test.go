package edge_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	runtime "github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestFlashSaleSellsItsStockAndNoMore(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Must(os.CopyFS(w.Path("conf"), os.DirFS("conf")))
		w.Write("conf/users", edgetest.Users)
		w.Options.File = "conf/flash-sale.conf"
		if report, err := runtime.Check(w.Options); err != nil || report.Warnings != nil || report.Advice != nil {
			t.Fatal(err, report.Warnings, report.Advice)
		}
		w.Boot()
		ask := func(buyer int, line string) edgetest.Reply {
			return w.Do(edgetest.Request{Line: line, Port: "8080", From: fmt.Sprint("127.0.1.", buyer)})
		}
		ask(0, "GET /buy?sku=tv").Want(403)
		answers := map[string]bool{}
		for _, reply := range edgetest.Together(50, func(i int) edgetest.Reply {
			reply := ask(i, "POST /buy?sku=tv")
			if reply.Status == 202 {
				return ask(i, "GET "+reply.Header.Get("Location")+"&wait=20s").Want(200)
			}
			return reply.Want(410)
		}) {
			answers[strings.TrimSpace(reply.Body)] = true
		}
		ask(0, "POST /buy?sku=TV").Want(410)
		if len(answers) != 21 || !answers["<h1>Order 20 is placed</h1>"] || !answers["Sold out."] {
			t.Errorf("the answers: %v", answers)
		}
	})
}

func TestWriteBehindRecipe(t *testing.T) {
	cook(t, "write-behind", func(k kitchen) {
		buy := func(int) edgetest.Reply { return k.Do(edgetest.Request{Line: "POST /buy?sku=tv", Port: "8080"}) }
		buy(0).Want(200)
		k.SetResponse(200, time.Minute)
		tickets := stream(60, buy)
		k.SetResponse(200, 0)
		for _, reply := range tickets {
			k.ask(reply.Want(202).Header.Get("Location") + "&wait=50s").Want(200)
		}
		keys := map[string]bool{}
		for _, call := range k.Calls() {
			keys[call.Header.Get("Idempotency-Key")] = true
		}
		if len(keys) != 61 || len(k.Calls()) == 61 {
			t.Errorf("61 orders made %d calls with %d keys", len(k.Calls()), len(keys))
		}
	})
}
