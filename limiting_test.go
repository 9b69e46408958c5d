package edge_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestGreedyClientRecipe(t *testing.T) {
	cook(t, "greedy-client", func(k kitchen) {
		for range 5 {
			k.ask("/login").Want(200)
		}
		k.ask("/login").Want(429).With("RateLimit-Limit", "5")
		stream(10, func(int) edgetest.Reply { return k.ask("/search?delay=2s") })
		if k.MaxConcurrent() != 2 {
			t.Errorf("%d searches at once", k.MaxConcurrent())
		}
		k.Do(edgetest.Request{Line: "POST /upload", Body: "photo", Port: "8080"}).Want(200)
		const chunked = "POST /upload HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nphoto\r\n0\r\n\r\n"
		k.Do(edgetest.Request{Raw: chunked, Port: "8080"}).Want(200)
	})
}

func TestPartnerQuotaRecipe(t *testing.T) {
	cook(t, "partner-quota", func(k kitchen) {
		for _, reply := range edgetest.Together(200, func(int) edgetest.Reply { return k.ask("/pay") }) {
			if reply.Took.Round(time.Millisecond) > 5*time.Second {
				t.Fatalf("a payment waited %v", reply.Took)
			}
		}
		k.WantCalls(k.Shop, 151)
	})
}

func TestFlashSaleRecipe(t *testing.T) {
	cook(t, "stock", func(k kitchen) {
		buy := func(buyer int, query string) edgetest.Reply {
			cookie := []string{fmt.Sprint("Cookie: uid=", buyer)}
			return k.Do(edgetest.Request{
				Line: "POST /buy?" + query, Header: cookie, From: fmt.Sprint("127.0.1.", buyer), Port: "8080",
			})
		}
		buy(0, "sku=phone&status=403").Want(403)
		buy(0, "sku=phone").Want(200)
		buy(0, "sku=phone").Want(429, `{"refused_by": "one"}`)
		k.ask("/buy?sku=phone").Want(429)
		edgetest.Together(250, func(i int) edgetest.Reply { return buy(i+1, "sku=phone") })
		k.WantCalls(k.Shop, 1+200)
		buy(255, "sku=phone").Want(429, `{"refused_by": "stock"}`)
		buy(255, "sku=Phone").Want(429, `{"refused_by": "stock"}`)
		buy(0, "sku=tv").Want(200)
		buy(0, "sku=TV").Want(429, `{"refused_by": "one"}`)
	})
}
