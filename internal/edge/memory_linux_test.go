package edge_test

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/base/headroom"
	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestASlowReaderHasLittleWaitInTheKernelWhereThatCounts(t *testing.T) {
	w := edgetest.New(t)
	w.Options.Memory = headroom.New(func() headroom.Reading {
		return headroom.Reading{Allowed: 1 << 30, CountsSockets: true}
	})
	address := "127.0.0.1:" + w.LoopbackPort()
	w.Write("html/file", strings.Repeat("x", 1<<20))
	w.Start("", "listen "+address+"; root html; send_timeout 50ms;")
	conn, err := net.Dial("tcp4", address)
	w.Must(err)
	defer conn.Close()
	w.Must(conn.(*net.TCPConn).SetReadBuffer(64 << 10))
	_, _ = io.WriteString(conn, "GET /file HTTP/1.1\r\nHost: shop\r\n\r\n")
	// By default the kernel would take the whole file, and nothing would time out.
	for until := time.Now().Add(20 * time.Second); time.Now().Before(until); time.Sleep(20 * time.Millisecond) {
		if strings.Contains(w.Logged(), "timeout") {
			return
		}
	}
	t.Error("the kernel has taken it all")
}
