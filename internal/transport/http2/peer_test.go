package http2

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	frames "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

type serveFunc func(*httpmsg.Head, httpmsg.Client)

var testSettings = Settings{
	HeadTimeout: 20 * time.Second, IdleTimeout: 75 * time.Second, SendTimeout: time.Minute,
	MaxField: 8 << 10, MaxHead: 32 << 10, MaxStreams: 128,
}

// peer is a client that writes frames as it is told, and the runtime on the other side. It is used on fake time.
type peer struct {
	*frames.Framer
	t       *testing.T
	conn    *Conn
	socket  net.Conn
	serve   serveFunc
	output  bytes.Buffer // until the next send
	block   bytes.Buffer
	encoder *hpack.Encoder
	nextID  uint32
	ended   chan struct{}

	mu      sync.Mutex
	events  []string
	logged  []string
	endedAt time.Time
}

// run gives test a peer that has exchanged settings, and reads all that it is sent.
func run(t *testing.T, serve serveFunc, test func(*peer)) {
	synctest.Test(t, func(t *testing.T) {
		p := connect(t, testSettings, serve)
		go func() { _ = p.listen() }()
		p.greet()
		p.take()
		test(p)
	})
}

func connect(t *testing.T, settings Settings, serve serveFunc) *peer {
	near, far := net.Pipe()
	return connectOver(t, near, far, settings, serve)
}

func connectOver(t *testing.T, near, far net.Conn, settings Settings, serve serveFunc) *peer {
	p := &peer{t: t, socket: far, serve: serve, nextID: 1, ended: make(chan struct{})}
	p.Framer = frames.NewFramer(&p.output, nil)
	p.AllowIllegalWrites = true
	p.encoder = hpack.NewEncoder(&p.block)
	server := NewServer(systemClock{})
	p.conn = server.NewConn(near, near, nil, settings, p)
	p.conn.Start()
	t.Cleanup(func() {
		_ = far.Close()
		<-p.ended
		server.Close()
	})
	return p
}

func (p *peer) Serve(head *httpmsg.Head, client httpmsg.Client) { p.serve(head, client) }

func (p *peer) LogHTTP2(_ plugin.Level, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.logged = append(p.logged, message)
}

func (p *peer) Ended(any) {
	p.endedAt = time.Now()
	close(p.ended)
}

// lasts waits for the end of the connection.
func (p *peer) lasts(want time.Duration) {
	p.t.Helper()
	began := time.Now()
	<-p.ended
	if got := p.endedAt.Sub(began); got != want {
		p.t.Errorf("the connection lasted %v, want %v", got, want)
	}
}

func (p *peer) greet() {
	p.output.WriteString(frames.ClientPreface)
	p.must(p.WriteSettings())
}

func (p *peer) must(err error) {
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *peer) listen() error {
	in := frames.NewFramer(nil, p.socket)
	in.ReadMetaHeaders = hpack.NewDecoder(headerTableSize, nil)
	for {
		frame, err := in.ReadFrame()
		if err != nil {
			return err
		}
		p.mu.Lock()
		p.note(frame)
		p.mu.Unlock()
	}
}

// note puts an empty end on the frame before it, since a write for another stream may or may not come between them.
func (p *peer) note(frame frames.Frame) {
	event := describe(frame)
	id := fmt.Sprint(frame.Header().StreamID)
	if event == "DATA "+id+" 0 END" {
		for i, earlier := range slices.Backward(p.events) {
			if strings.HasPrefix(earlier, "DATA "+id+" ") || strings.HasPrefix(earlier, "HEADERS "+id+" ") {
				p.events[i] += " END"
				return
			}
		}
	}
	p.events = append(p.events, event)
}

func describe(frame frames.Frame) string {
	header := frame.Header()
	text := fmt.Sprint(header.Type, " ", header.StreamID)
	switch f := frame.(type) {
	case *frames.MetaHeadersFrame:
		for _, field := range f.Fields {
			text += " " + field.Name + "=" + field.Value + map[bool]string{true: "(secret)"}[field.Sensitive]
		}
	case *frames.DataFrame:
		text += fmt.Sprint(" ", len(f.Data()))
	case *frames.RSTStreamFrame:
		return fmt.Sprint(text, " ", f.ErrCode)
	case *frames.GoAwayFrame:
		return fmt.Sprint("GOAWAY ", f.LastStreamID, " ", f.ErrCode)
	default:
		return text
	}
	if header.Flags.Has(frames.FlagDataEndStream) {
		text += " END"
	}
	return text
}

// send writes the frames so far, and waits until the server has done what it can.
func (p *peer) send() {
	pending := bytes.Clone(p.output.Bytes())
	p.output.Reset()
	if len(pending) > 0 {
		go func() { _, _ = p.socket.Write(pending) }() // a server may stop reading
	}
	synctest.Wait()
}

// take sends, and returns the frames that have come since the last call.
func (p *peer) take() []string {
	p.send()
	p.mu.Lock()
	defer p.mu.Unlock()
	events := p.events
	p.events = nil
	return events
}

func (p *peer) want(events ...string) {
	p.t.Helper()
	if got := p.take(); !slices.Equal(got, events) {
		p.t.Errorf("got %.2000q, want %q", fmt.Sprintf("%q", got), events)
	}
}

// encode takes names and values in turn.
func (p *peer) encode(fields ...string) []byte {
	p.block.Reset()
	for pair := range slices.Chunk(fields, 2) {
		p.must(p.encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1]}))
	}
	return p.block.Bytes()
}

func (p *peer) writeBlock(id uint32, ends bool, block []byte) {
	first := block[:min(len(block), maxFrame)]
	rest := block[len(first):]
	p.must(p.WriteHeaders(frames.HeadersFrameParam{
		StreamID: id, BlockFragment: first, EndStream: ends, EndHeaders: len(rest) == 0,
	}))
	for len(rest) > 0 {
		size := min(len(rest), maxFrame)
		p.must(p.WriteContinuation(id, size == len(rest), rest[:size]))
		rest = rest[size:]
	}
}

func (p *peer) open(ends bool, fields ...string) uint32 {
	id := p.nextID
	p.nextID += 2
	p.writeBlock(id, ends, p.encode(fields...))
	return id
}

func start(method, path string, more ...string) []string {
	return append([]string{":method", method, ":scheme", "https", ":authority", "shop.test", ":path", path}, more...)
}

func (p *peer) get(path string, more ...string) uint32 {
	return p.open(true, start("GET", path, more...)...)
}

func (p *peer) post(path string, more ...string) uint32 {
	return p.open(false, start("POST", path, more...)...)
}

func (p *peer) setWindow(size uint32) {
	p.must(p.WriteSettings(frames.Setting{ID: frames.SettingInitialWindowSize, Val: size}))
	p.want("SETTINGS 0")
}

const (
	sendTimeout = 10 * time.Second
	bodyTimeout = 15 * time.Second
)

func startResponse(client httpmsg.Client, status int, length int64) {
	client.WriteHead(&plugin.Response{Status: status, Length: length},
		httpmsg.SendOptions{SendTimeout: sendTimeout, KeepAlive: time.Hour})
}

type bodyOf struct{ httpmsg.Client }

func (b bodyOf) Read(p []byte) (int, error) { return b.ReadBody(p, bodyTimeout) }

// shop answers by the path: /sleep waits 5 s, /read counts the body, and /size/N sends that many bytes.
func shop(head *httpmsg.Head, client httpmsg.Client) {
	path := string(head.Target)
	size := 0
	switch {
	case head.Refusal != 0:
		startResponse(client, head.Refusal, -1)
		_ = client.Close()
		return
	case path == "/sleep":
		time.Sleep(5 * time.Second)
	case path == "/read":
		n, err := io.Copy(io.Discard, bodyOf{client})
		if err != nil {
			client.Abort()
			return
		}
		size = int(n % 1000)
	case strings.HasPrefix(path, "/size/"):
		_, _ = fmt.Sscanf(path, "/size/%d", &size)
	}
	startResponse(client, http.StatusOK, -1)
	_, _ = client.Write(make([]byte, min(max(size, 0), 1<<20)))
	_ = client.Close()
}
