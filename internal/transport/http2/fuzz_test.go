package http2

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	frames "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/edge/edge/internal/transport/httpmsg"
)

func seeds() (all [][]byte) {
	for _, write := range []func(*peer){
		func(p *peer) { p.get("/size/70000", "cookie", "a=1", "cookie", "b=2") },
		func(p *peer) {
			p.post("/read", "content-length", "2", "expect", "100-continue")
			_ = p.WriteDataPadded(1, false, []byte("ab"), nil)
			p.writeBlock(1, true, p.encode("x-sum", "2"))
		},
		func(p *peer) {
			_ = p.WriteSettings(frames.Setting{ID: frames.SettingInitialWindowSize, Val: 1})
			_ = p.WriteWindowUpdate(p.get("/size/9"), 3)
			_ = p.WriteRSTStream(p.post("/sleep"), frames.ErrCodeCancel)
			_ = p.WritePriority(5, frames.PriorityParam{StreamDep: 1})
			_ = p.WritePing(false, warningPing)
			_ = p.WriteGoAway(0, frames.ErrCodeNo, nil)
		},
		func(p *peer) {
			_ = p.WriteHeaders(frames.HeadersFrameParam{StreamID: 1, PadLength: 2})
			_ = p.WriteContinuation(1, true, p.encode(start("PUT", "/")...))
		},
	} {
		p := &peer{nextID: 1}
		p.Framer = frames.NewFramer(&p.output, nil)
		p.encoder = hpack.NewEncoder(&p.block)
		write(p)
		all = append(all, p.output.Bytes())
	}
	return append(all, slices.Concat(all...))
}

// FuzzConnection checks that whatever follows the preface, nothing panics, no handler gets a request that could be
// smuggled, the answers are valid frames, and the connection ends by itself with all its goroutines.
func FuzzConnection(f *testing.F) {
	for _, seed := range seeds() {
		f.Add(seed, uint8(255))
	}
	f.Fuzz(func(t *testing.T, input []byte, pieceSize uint8) {
		synctest.Test(t, func(t *testing.T) {
			settings := testSettings
			settings.MaxStreams = 3
			p := connect(t, settings, func(head *httpmsg.Head, client httpmsg.Client) {
				if head.Refusal == 0 {
					checkRequest(t, head, client)
				}
				shop(head, client)
			})
			heard := make(chan error)
			go func() { heard <- p.listen() }()
			p.greet()
			p.send()
			for piece := range slices.Chunk(input, int(pieceSize)+1) {
				if _, err := p.socket.Write(piece); err != nil {
					break
				}
				time.Sleep(time.Second)
			}
			<-p.ended
			if err := <-heard; !errors.Is(err, io.EOF) {
				t.Errorf("the answers: %v", err)
			}
			if logged := strings.Join(p.logged, "\n"); strings.Contains(logged, "panic") {
				t.Error(logged)
			}
		})
	})
}

func checkRequest(t *testing.T, head *httpmsg.Head, client httpmsg.Client) {
	if !httpmsg.IsMethod(head.Method) || httpmsg.HasSpaceOrControl(head.Target) {
		t.Errorf("the line is %q", head.Line)
	}
	for _, f := range head.Header.Fields() {
		if !httpmsg.ValidField(f) || bytes.ContainsRune(f.Value, '\n') || f.Is("Transfer-Encoding") {
			t.Errorf("a field is %q", f)
		}
	}
	if head.Length > 0 {
		n, err := io.Copy(io.Discard, bodyOf{client})
		if n > head.Length || (n == head.Length) != (err == nil) {
			t.Errorf("of %d bytes, %d were read: %v", head.Length, n, err)
		}
	}
}
