package main

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// sellOut lets the buyers at three nodes. One who gets a ticket fetches the result from another node.
func sellOut(s *environment) error {
	const items = 100
	var orders atomic.Int64
	origin, err := s.origin(func(*fasthttp.RequestCtx) {
		orders.Add(1)
		time.Sleep(10 * time.Millisecond)
	})
	if err != nil {
		return err
	}
	_, store, err := s.redis()
	var nodes [3]*server
	for i := 0; i < len(nodes) && err == nil; i++ {
		nodes[i], err = s.edge(origin, fmt.Sprintf(`%s limit_zone stock:1m key=$arg_sku total max=%d store=r;
			queue_zone orders upstream=shop key=$arg_sku store=r;`, store, items), "limit stock;")
	}
	if err != nil {
		return err
	}

	var mu sync.Mutex
	var next atomic.Int64
	answers := map[int]int{}
	began := time.Now()
	s.runClients(512, func(int) bool {
		buyer := int(next.Add(1))
		if buyer > *buyers {
			return false
		}
		status, result := nodes[buyer%3].send("/buy?sku=phone", "buyer="+strconv.Itoa(buyer),
			"buyer-"+strconv.Itoa(buyer))
		for status == http.StatusAccepted && s.ctx.Err() == nil {
			status, _ = nodes[(buyer+1)%3].send(result+"&wait=20s", "", "")
		}
		mu.Lock()
		defer mu.Unlock()
		answers[status]++
		return true
	})
	took := time.Since(began)
	time.Sleep(time.Second) // for any order that should not exist
	bought := answers[http.StatusOK]
	soldOut := answers[http.StatusTooManyRequests]
	fmt.Printf("%d buyers on 3 nodes in %.1f s: %d bought, %d were told it is sold out, %d got anything else; "+
		"the origin got %d orders\n",
		*buyers, took.Seconds(), bought, soldOut, *buyers-bought-soldOut, orders.Load())
	if orders.Load() != items || bought != items || bought+soldOut != *buyers {
		return fmt.Errorf("the answers, by status: %v", answers)
	}
	return nil
}
