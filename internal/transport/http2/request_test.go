package http2

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	frames "golang.org/x/net/http2"

	"github.com/edge/edge/internal/transport/httpmsg"
)

func TestAHeadKeepsItsOrderAndJoinsItsCookies(t *testing.T) {
	var got string
	run(t, func(head *httpmsg.Head, _ httpmsg.Client) {
		got = fmt.Sprintf("%s|%s|%s|%d|%s", head.Line, head.Method, head.Target, head.Length, head.Header.Fields())
	}, func(p *peer) {
		p.get("/a?b", "cookie", "a=1", "z", "1", "host", "SHOP.test", "cookie", "b=2", "a", "", "z", "2")
		p.send()
		if got != "GET /a?b HTTP/2.0|GET|/a?b|0|[{host shop.test} {z 1} {a } {z 2} {cookie a=1; b=2}]" {
			t.Error(got)
		}
	})
}

func TestAMalformedRequestReachesNoHandler(t *testing.T) {
	serve := func(head *httpmsg.Head, _ httpmsg.Client) { t.Errorf("%s was served", head.Header.Fields()) }
	run(t, serve, func(p *peer) {
		for _, fields := range [][]string{
			start("GET", "/", "a", "1\r\nb: 2"), start("GET", "/", "a", "1\n2"), start("GET", "/", "a", "1\x002"),
			start("GET", "/", "cookie", "a=\r1"), start("GET", "/ HTTP/1.1\r\na: b"), start("GET\n", "/"),
			start("GET", "/", "A", "1"), start("GET", "/", "a b", "1"), start("GET", "/", "a:b", "1"),
			start("GET", "/", "", "1"), start("GET", "/", "é", "1"), start("GET", "/", "a", " 1"),
			start("GET", "/", "connection", "close"), start("GET", "/", "transfer-encoding", "chunked"),
			start("GET", "/", "upgrade", "h2c"), start("GET", "/", "keep-alive", "1"), start("GET", "/", "te", "gzip"),
			start("GET", "/", "proxy-connection", "close"), start("GET", "/", "content-length", "1"),
			start("GET", "/", ":path", "/b"), start("GET", "/", ":status", "200"), start("GET", ""),
			{":method", "GET", ":scheme", "https", "a", "1", ":path", "/"},
			{":method", "GET", ":scheme", "https://a/", ":path", "/"},
			{":method", "GET", ":scheme", "https", ":path", "/", ":authority", "a\r\nb: 1"},
			{":method", "GET", ":path", "/"},
		} {
			p.want(fmt.Sprint("RST_STREAM ", p.open(true, fields...), " PROTOCOL_ERROR"))
		}
	})
}

func TestWhatNginxRefusesIsAnswered(t *testing.T) {
	long := strings.Repeat("a", (8<<10)*8/5) // 8 KB in Huffman's code
	run(t, shop, func(p *peer) {
		for _, c := range []struct {
			status int
			fields []string
		}{
			{200, start("GET", "/", "a", long, "te", "trailers")},
			{400, start("get", "/")},
			{400, start("GET", "/a b")},
			{400, start("GET", "http://other.test/")},
			{400, start("GET", "/", "host", "other.test")},
			{400, start("GET", "/", "content-length", "+0")},
			{400, start("GET", "/", "content-length", "0", "content-length", "0")},
			{405, []string{":method", "CONNECT", ":authority", "other.test:443"}},
			{414, start("GET", "/"+long)},
			{494, start("GET", "/", "a", long+"a")},
			{494, start("GET", "/", "a", long, "b", long, "c", long)},
			{494, start("GET", "/", slices.Repeat([]string{"a", ""}, maxFields)...)},
		} {
			p.want(fmt.Sprint("HEADERS ", p.open(true, c.fields...), " :status=", c.status, " END"))
		}
	})
}

func TestAHeadIsCountedAsItWasSent(t *testing.T) {
	var got int64
	run(t, func(_ *httpmsg.Head, client httpmsg.Client) { got = client.Traffic().Received }, func(p *peer) {
		block := p.encode(start("GET", "/", "cookie", strings.Repeat("a", 100))...)
		want := int64(len(block))
		p.writeBlock(1, true, block)
		p.send()
		if got != want {
			t.Errorf("counted %d bytes of %d", got, want)
		}
	})
}

func TestABodyOfAnotherLengthIsNeverReadWhole(t *testing.T) {
	for _, rest := range []string{"", "de"} {
		run(t, func(_ *httpmsg.Head, client httpmsg.Client) {
			if body, err := io.ReadAll(bodyOf{client}); err == nil || len(body) >= 4 {
				t.Errorf("read %q, %v", body, err)
			}
		}, func(p *peer) {
			id := p.post("/", "content-length", "4")
			for _, c := range "abc" + rest {
				p.want()
				p.must(p.WriteData(id, false, []byte{byte(c)}))
			}
			if rest == "" {
				p.must(p.WriteData(id, true, nil))
			}
			p.want("RST_STREAM 1 PROTOCOL_ERROR")
		})
	}
}

func TestUploadsThatWaitBlockNoOtherBody(t *testing.T) {
	run(t, shop, func(p *peer) {
		piece := make([]byte, maxFrame)
		for range 127 {
			id := p.post("/sleep")
			for range httpmsg.StreamWindow / maxFrame {
				p.must(p.WriteData(id, false, piece))
			}
		}
		id := p.post("/read")
		for range 100 {
			p.must(p.WriteData(id, false, piece))
			p.want("WINDOW_UPDATE 255")
		}
		p.must(p.WriteData(id, true, nil))
		p.want("HEADERS 255 :status=200", "DATA 255 400 END")
		p.must(p.WriteData(1, false, []byte("x")))
		p.want("RST_STREAM 1 FLOW_CONTROL_ERROR")
	})
}

func TestABodyIsAskedForOnlyWhenItIsRead(t *testing.T) {
	run(t, shop, func(p *peer) {
		p.post("/read", "expect", "100-continue")
		p.want("HEADERS 1 :status=100")
		time.Sleep(bodyTimeout - 1)
		p.want()
		time.Sleep(time.Nanosecond)
		p.want("RST_STREAM 1 INTERNAL_ERROR")

		id := p.post("/", "expect", "100-continue")
		p.want("HEADERS 3 :status=200 END", "PING 0")
		p.must(p.WriteData(id, false, []byte("on its way")))
		p.must(p.WritePing(true, [8]byte{7: 3}))
		p.want("RST_STREAM 3 NO_ERROR")
		p.writeBlock(id, true, p.encode("also", "on its way"))
		p.want()
	})
}

func TestAwaitingABodyDoesNotHarmIt(t *testing.T) {
	run(t, func(head *httpmsg.Head, client httpmsg.Client) {
		awaiter := client.(httpmsg.BodyAwaiter)
		if awaiter.AwaitBody(time.Second) || !awaiter.AwaitBody(time.Minute) {
			t.Error("the body was not awaited")
		}
		shop(head, client)
	}, func(p *peer) {
		id := p.post("/read")
		p.send()
		time.Sleep(2 * time.Second)
		p.must(p.WriteData(id, true, []byte("order")))
		p.want("HEADERS 1 :status=200", "DATA 1 5 END")
	})
}

func TestAStreamReadsWhileItsWriteWaits(t *testing.T) {
	var got string
	run(t, func(_ *httpmsg.Head, client httpmsg.Client) {
		read := make(chan struct{})
		go func() {
			defer close(read)
			body, err := io.ReadAll(bodyOf{client})
			got = fmt.Sprintf("%s %v %s", body, err, client.(httpmsg.TrailerReader).RequestTrailer())
		}()
		startResponse(client, 200, -1)
		_, _ = client.Write(make([]byte, 1<<20))
		<-read
	}, func(p *peer) {
		id := p.post("/")
		p.send()
		p.must(p.WriteData(id, false, []byte("order")))
		p.writeBlock(id, true, p.encode("x-sum", "5"))
		p.send()
		if got != "order <nil> [{x-sum 5}]" {
			t.Error(got)
		}
		p.must(p.WriteRSTStream(id, frames.ErrCodeCancel))
	})
}
