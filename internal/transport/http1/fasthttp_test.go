package http1

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"
)

type limitedHandler struct{ Handler }

func (limitedHandler) Limits() Limits           { return Limits{Timeout: time.Hour, MaxLine: 200, MaxHead: 600} }
func (h limitedHandler) LimitsOf([]byte) Limits { return h.Limits() }

type noDeadlines struct{ net.Conn }

func (noDeadlines) SetReadDeadline(time.Time) error { return nil }

// countedReader counts its reads, since fasthttp must never wait for a socket.
type countedReader struct {
	io.Reader
	reads int
}

func (r *countedReader) Read(p []byte) (int, error) {
	r.reads++
	return r.Reader.Read(p)
}

// readHeadOf describes what a worker makes of input. Unless it arrives whole, it is read by lines.
func readHeadOf(t *testing.T, input string, whole bool) (description string, byFasthttp bool) {
	w := newWorker(nil, systemClock{})
	w.Conn = &Conn{socket: noDeadlines{}, handler: limitedHandler{}}
	source := &countedReader{Reader: strings.NewReader(input)}
	w.in.Reset(source)
	if whole {
		_, _ = w.in.Peek(1)
		byFasthttp = w.parseBuffered(w.handler.Limits())
		if source.reads > 1 {
			t.Fatalf("fasthttp read on after %q", input)
		}
		w.in.Reset(strings.NewReader(input))
		_, _ = w.in.Peek(1)
	}
	w.readHead()
	head := &w.head
	if head.Refusal != 0 {
		return fmt.Sprint(head.Refusal), byFasthttp
	}
	rest, _ := io.ReadAll(w.in)
	target := strings.TrimPrefix(string(head.Target), "/") // fasthttp adds one to CONNECT ?, which is refused later
	return fmt.Sprintf("%q %s %q %s %q, body %d, kept %v, read %d, left %q", head.Line, head.Method, target,
		head.Protocol, head.Header.Fields(), head.Length, w.reusable, w.traffic.Received, rest), byFasthttp
}

func wantOneReading(t *testing.T, input string) (byFasthttp bool) {
	input = strings.TrimLeft(input, "\r\n") // as awaitRequest does
	whole, byFasthttp := readHeadOf(t, input, true)
	if byLines, _ := readHeadOf(t, input, false); byFasthttp && whole != byLines {
		t.Fatalf("%q\nwhole:    %s\nby lines: %s", input, whole, byLines)
	}
	return byFasthttp
}

func TestAHeadMeansTheSameHoweverItArrives(t *testing.T) {
	fields := []string{
		"Cookie: a=\"1\"; b", "cookie:c", "User-Agent: u", "user-agent:  v ", "Content-Length: 2", "Content-Type: t",
		"Transfer-Encoding: chunked", "Connection: close", "Connection: keep-alive, Upgrade", "Trailer: A", "A:", "host: b",
	}
	damage := []string{" ", "\t", "\r", "\n", "\r\n", "\r\n ", ":", "\x00", "\x7f", "é", "(", "0", "?"}
	random := rand.New(rand.NewPCG(1, 2))
	parsed := 0
	for range 20_000 {
		var chosen []string
		for range random.IntN(4) {
			chosen = append(chosen, fields[random.IntN(len(fields))])
		}
		input := get("/a?b", chosen...) + "ok\r\n\r\n"
		for range random.IntN(3) {
			at := random.IntN(len(input))
			input = input[:at] + damage[random.IntN(len(damage))] + input[at+random.IntN(2):]
		}
		if wantOneReading(t, input) {
			parsed++
		}
	}
	if parsed < 5000 {
		t.Errorf("fasthttp parsed only %d heads", parsed)
	}
}

func FuzzHead(f *testing.F) {
	f.Add(get("/", "Cookie: a=1", "Content-Length: 1") + "x")
	f.Add("POST http://a/?b HTTP/1.0\nConnection: keep-alive\n\r\n\r\n")
	f.Fuzz(func(t *testing.T, input string) { wantOneReading(t, input) })
}
