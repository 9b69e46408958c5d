package accesslog_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestGzippedLogIsWholeAfterEachFlush(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("log_format path $uri;", "access_log paths.gz path gzip flush=1s; return 204;")
		for _, path := range []string{"/a", "/b"} {
			w.Get(path)
			time.Sleep(2 * time.Second)
		}
		packed, err := os.ReadFile(w.Path("paths.gz"))
		w.Must(err)
		lines, err := gzip.NewReader(bytes.NewReader(packed))
		w.Must(err)
		if text, err := io.ReadAll(lines); string(text) != "/a\n/b\n" || err != nil {
			w.Errorf("got %q, %v", text, err)
		}
	})
}

func TestSyslogGetsOneDatagramALine(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		collector := w.Listen("514")
		w.Start("log_format path $uri;",
			"access_log syslog:server=127.0.0.1,facility=local1,severity=notice,tag=shop,nohostname path; return 204;")
		w.Get("/a")
		conn, err := collector.Accept()
		w.Must(err)
		defer conn.Close()
		datagram := make([]byte, 100)
		n, _ := conn.Read(datagram)
		got := string(datagram[:n])
		want := "<141>" + time.Now().Format(time.Stamp) + " shop: /a"
		if got != want {
			w.Errorf("got %q, want %q", got, want)
		}
	})
}
