package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"github.com/valyala/fasthttp"
)

const clients = 256

var orderBody = strings.Repeat("x", 200)

// singleNode is one node on the embedded store, and an origin that answers 503 until it is open.
type singleNode struct {
	*server
	open             atomic.Bool
	accepted, served atomic.Int64
	refused          atomic.Int64
}

func newSingleNode(s *environment) (*singleNode, error) {
	f := new(singleNode)
	origin, err := s.origin(func(call *fasthttp.RequestCtx) {
		if f.open.Load() {
			f.served.Add(1)
		} else {
			call.SetStatusCode(http.StatusServiceUnavailable)
		}
	})
	if err == nil {
		f.server, err = s.edge(origin, "queue_zone orders upstream=shop key=$arg_sku;", "")
	}
	return f, err
}

// fill orders from 100 products while more holds, and returns the orders a second.
func (f *singleNode) fill(s *environment, keyed bool, more func() bool) float64 {
	before := f.accepted.Load()
	began := time.Now()
	s.runClients(clients, func(client int) bool {
		var key string
		if keyed {
			key = rand.Text()
		}
		if status, _ := f.send("/buy?sku="+strconv.Itoa(client%100), orderBody, key); status == http.StatusAccepted {
			f.accepted.Add(1)
		} else {
			f.refused.Add(1)
		}
		return more()
	})
	return float64(f.accepted.Load()-before) / time.Since(began).Seconds()
}

// usage returns the processor time so far, and the memory that is not a file's: the heap, stacks and all.
func (f *singleNode) usage() (seconds, megabytes float64) {
	p, _ := procfs.NewProc(f.Command.Process.Pid)
	stat, _ := p.Stat()
	status, _ := p.NewStatus()
	return stat.CPUTime(), float64(status.RssAnon) / 1e6
}

func (f *singleNode) check() error {
	if n := f.refused.Load(); n > 0 {
		return fmt.Errorf("%d orders got no 202", n)
	}
	return nil
}

func forDuration() func() bool {
	until := time.Now().Add(*duration)
	return func() bool { return time.Now().Before(until) }
}

// fsyncRate writes one page at a time, in place.
func fsyncRate(dir string) (float64, error) {
	file, err := os.CreateTemp(dir, "fsync")
	if err != nil {
		return 0, err
	}
	defer file.Close()
	page := make([]byte, 4096)
	syncs := 0
	began := time.Now()
	for ; err == nil && time.Since(began) < time.Second; syncs++ {
		_, err = file.WriteAt(page, 0)
		err = errors.Join(err, file.Sync())
	}
	return float64(syncs) / time.Since(began).Seconds(), err
}

func measureRates(s *environment) error {
	syncs, err := fsyncRate(s.dir)
	fmt.Printf("the disk makes %.0f fsyncs a second\n", syncs)
	for _, way := range []struct {
		name        string
		keyed, open bool
	}{
		{"the origin down", false, false}, {
			"the origin down, and an Idempotency-Key on each", true, false,
		}, {"the origin up", false, true},
	} {
		f, failure := newSingleNode(s)
		if failure != nil {
			return failure
		}
		f.open.Store(way.open)
		rate := f.fill(s, way.keyed, forDuration())
		seconds, _ := f.usage()
		fmt.Printf("%d clients, %s: %.0f durable enqueues a second, %.0f deliveries; %.0f µs of processor an order\n",
			clients, way.name, rate, float64(f.served.Load())/duration.Seconds(),
			seconds*1e6/float64(f.accepted.Load()))
		f.kill()
		err = errors.Join(err, f.check())
	}
	return err
}

func measureBacklog(s *environment) error {
	f, err := newSingleNode(s)
	if err != nil {
		return err
	}
	var peak float64
	var turns atomic.Int64
	_, first := f.send("/buy?sku=0", orderBody, "")
	rate := f.fill(s, false, func() bool {
		turn := turns.Add(1)
		if turn%10_000 == 0 {
			_, megabytes := f.usage()
			peak = max(peak, megabytes)
		}
		return turn <= int64(*backlog-clients)
	})
	file, err := os.Stat(filepath.Join(f.prefix, "state", "edge.db"))
	if err != nil {
		return err
	}
	fmt.Printf("%d requests at %.0f a second: at most %.0f MB of anonymous memory, and a file of %d MB\n",
		f.accepted.Load(), rate, peak, file.Size()/1e6)

	began := time.Now()
	if err := f.crash(); err != nil {
		return err
	}
	s.until(func() bool {
		status, _ := f.send(first, "", "")
		return status == http.StatusAccepted
	})
	fmt.Printf("after kill -9, the first ticket is known again in %.2f s\n", time.Since(began).Seconds())

	f.open.Store(true)
	s.until(func() bool { return f.served.Load() > 0 })
	time.Sleep(*duration)
	_, megabytes := f.usage()
	fmt.Printf("it drains at %.0f a second, in %.0f MB\n", float64(f.served.Load())/duration.Seconds(), megabytes)
	return errors.Join(f.check(), s.ctx.Err())
}
