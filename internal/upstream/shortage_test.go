package upstream_test

import (
	"context"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// shortNetwork fails to dial one address, or all, while it has an error.
type shortNetwork struct {
	*edgetest.Network
	errno atomic.Uintptr
	only  string
}

func (n *shortNetwork) DialContext(ctx context.Context, kind, address string) (net.Conn, error) {
	if errno := n.errno.Load(); errno != 0 && (n.only == "" || n.only == address) {
		return nil, os.NewSyscallError("connect", syscall.Errno(errno))
	}
	return n.Network.DialContext(ctx, kind, address)
}

const pair = "upstream shop { server 127.0.0.1:81; server 127.0.0.1:82; breaker min=2; adaptive; }"

func TestEdgesOwnShortageIsNotTheUpstreamsFault(t *testing.T) {
	for errno, rule := range map[syscall.Errno]string{
		syscall.EMFILE: "files", syscall.ENFILE: "files", syscall.ENOBUFS: "memory", syscall.EADDRNOTAVAIL: "ports",
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			network := &shortNetwork{Network: w.Network}
			w.Options.Network = network
			first := w.Shop("81")
			second := w.Shop("82")
			w.Start(pair, `location / { proxy_pass http://shop; add_header X-Why "$edge_reason $edge_rule" always; }
				location /metrics { metrics; }`)
			network.errno.Store(uintptr(errno))
			for range 50 {
				w.Get("/").Want(503).With("X-Why", "resource "+rule)
			}
			network.errno.Store(0)
			w.Get("/").Want(200)
			w.Get("/").Want(200)
			w.WantCalls(first, 1)
			w.WantCalls(second, 1)
			w.Get("/metrics").Has(`edge_upstream_errors_total{upstream="shop"} 0`, `edge_upstream_inflight{upstream="shop"} 0`)
		})
	}
}

func TestAnotherServerHasPortsOfItsOwn(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		network := &shortNetwork{Network: w.Network, only: "127.0.0.1:81"}
		network.errno.Store(uintptr(syscall.EADDRNOTAVAIL))
		w.Options.Network = network
		second := w.Shop("82")
		w.Start(pair, "location / { proxy_pass http://shop; }")
		for range 4 {
			w.Post("/", "order").Want(200)
		}
		w.WantCalls(second, 4)
	})
}
