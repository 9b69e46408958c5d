package http2

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	frames "golang.org/x/net/http2"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

func TestAResponseIsFitForHTTP2(t *testing.T) {
	long := strings.Repeat("a", 40<<10)
	run(t, func(head *httpmsg.Head, client httpmsg.Client) {
		response := &plugin.Response{Status: 404, Length: 5}
		for pair := range slices.Chunk([]string{
			"Content-Type", " text/plain\t", "Set-Cookie", "a=1", "Connection", "close", "X-Line", "a\r\nb",
			"X Bad", "1", "X-Bell", "\a", "Content-Length", "9", "X-Long", long,
		}, 2) {
			response.Header.Add(pair[0], []byte(pair[1]))
		}
		client.WriteHead(response, httpmsg.SendOptions{KeepAlive: time.Hour, HeadOnly: head.Method == "HEAD"})
		_, _ = io.WriteString(client, "abc")
		_, _ = io.WriteString(client, "de, and too much")
		head.Trailer.Add("X-Sum", []byte("5"))
		_ = client.Close()
	}, func(p *peer) {
		fields := " :status=404 content-type=text/plain set-cookie=a=1(secret) x-line=a%0D%0Ab x-long=" + long +
			" content-length=5"
		p.get("/")
		p.want("HEADERS 1"+fields, "DATA 1 5", "HEADERS 1 x-sum=5 END")
		p.open(true, start("HEAD", "/")...)
		p.want("HEADERS 3" + fields + " END")
	})
}

func TestAFailureCostsOnlyItsStream(t *testing.T) {
	run(t, func(head *httpmsg.Head, client httpmsg.Client) {
		startResponse(client, 200, 4)
		_, _ = io.WriteString(client, "pa")
		switch string(head.Target) {
		case "/panic":
			panic("a bug")
		case "/abort":
			client.Abort()
		case "/whole":
			_, _ = io.WriteString(client, "rt")
		}
		_ = client.Close()
	}, func(p *peer) {
		for _, path := range []string{"/panic", "/abort", "/short"} {
			id := fmt.Sprint(p.get(path))
			p.want("HEADERS "+id+" :status=200 content-length=4", "DATA "+id+" 2", "RST_STREAM "+id+" INTERNAL_ERROR")
		}
		p.get("/whole")
		p.want("HEADERS 7 :status=200 content-length=4", "DATA 7 4 END")
		if len(p.logged) != 1 || !strings.HasPrefix(p.logged[0], "panic: a bug") {
			t.Errorf("logged %q", p.logged)
		}
	})
}

func TestAHandlerHearsThatItsClientHasGone(t *testing.T) {
	gone := make([]bool, 2)
	run(t, func(head *httpmsg.Head, client httpmsg.Client) {
		heard := make(chan struct{})
		client.Watch(func() { close(heard) })
		<-heard
		gone[len(head.Target)-1] = true
	}, func(p *peer) {
		p.get("/")
		p.get("/b")
		p.send()
		p.must(p.WriteRSTStream(1, frames.ErrCodeCancel))
		p.want()
		if !gone[0] || gone[1] {
			t.Errorf("after a reset: %v", gone)
		}
		_ = p.socket.Close()
		p.lasts(0)
	})
}

func TestTheEndOfAResponseCanWaitForItsLog(t *testing.T) {
	run(t, func(_ *httpmsg.Head, client httpmsg.Client) {
		startResponse(client, 200, -1)
		_ = client.Flush()
		client.(httpmsg.EndHolder).HoldEnd()
		_ = client.Close()
		time.Sleep(time.Second)
		_ = client.Flush()
	}, func(p *peer) {
		p.get("/")
		p.want("HEADERS 1 :status=200")
		time.Sleep(time.Second)
		p.want("DATA 1 0 END")
	})
}

func TestAWindowHeldAtZeroEndsOnlyItsStream(t *testing.T) {
	run(t, func(head *httpmsg.Head, client httpmsg.Client) {
		began := time.Now()
		startResponse(client, 200, -1)
		if _, err := client.Write(make([]byte, 1000)); err != nil || time.Since(began) > 0 {
			t.Errorf("a small write took %v, and gave %v", time.Since(began), err)
		}
		if err := client.Close(); errors.Is(err, os.ErrDeadlineExceeded) != (string(head.Target) == "/held") {
			t.Errorf("%s: %v", head.Target, err)
		}
	}, func(p *peer) {
		p.setWindow(0)
		p.get("/held")
		p.want("HEADERS 1 :status=200")
		p.get("/")
		p.want("HEADERS 3 :status=200")
		time.Sleep(sendTimeout - 1)
		p.must(p.WriteWindowUpdate(3, 600))
		p.want("DATA 3 600")
		time.Sleep(time.Nanosecond)
		p.want("RST_STREAM 1 CANCEL")
		p.must(p.WriteWindowUpdate(3, 600))
		p.want("DATA 3 400 END")
	})
}

func TestStreamsTakeTurnsAtTheConnectionsWindow(t *testing.T) {
	run(t, shop, func(p *peer) {
		p.setWindow(1 << 20)
		for range 3 {
			p.get("/size/1000000")
			p.take()
		}
		for turn := range 6 {
			time.Sleep(sendTimeout - time.Second)
			p.must(p.WriteWindowUpdate(0, maxFrame))
			p.want(fmt.Sprint("DATA ", 1+turn%3*2, " ", maxFrame))
		}
		time.Sleep(2 * sendTimeout)
		if got := p.take(); len(got) != 3 || !p.conn.Idle() {
			t.Errorf("after a stall: %q", got)
		}
	})
}

func TestAClientThatNeverReadsIsStillHeardAndThenCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := make(chan error, 1)
		p := connect(t, testSettings, func(_ *httpmsg.Head, client httpmsg.Client) {
			startResponse(client, 200, -1)
			_, err := client.Write(make([]byte, 1<<20))
			results <- err
		})
		p.greet()
		p.must(p.WriteWindowUpdate(0, 1<<30))
		p.must(p.WriteWindowUpdate(p.get("/"), 1<<30))
		p.send()
		p.must(p.WriteRSTStream(1, frames.ErrCodeCancel))
		p.send()
		if err := <-results; !errors.Is(err, errClientReset) {
			t.Error(err)
		}
		p.lasts(testSettings.SendTimeout)
	})
}

func TestWhileMemoryIsShortARequestLastsUntilItsResponseHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{}, 1)
		p := connect(t, testSettings, func(head *httpmsg.Head, client httpmsg.Client) {
			head.MemoryShort = true
			shop(head, client)
			ended <- struct{}{}
		})
		p.greet()
		p.get("/size/10")
		p.send()
		before := len(ended)
		go func() { _ = p.listen() }()
		p.send()
		if before != 0 || len(ended) != 1 {
			t.Errorf("ended: %d before the client read, and %d after", before, len(ended))
		}
	})
}

// The client opens the window again only for data that it has seen.
func TestAStreamThatWaitsHasTheOutputOfAnotherWritten(t *testing.T) {
	run(t, func(head *httpmsg.Head, client httpmsg.Client) {
		if string(head.Target) != "/unflushed" {
			shop(head, client)
			return
		}
		startResponse(client, 200, -1)
		_, _ = client.Write(make([]byte, defaultWindow+maxFrame))
		time.Sleep(time.Hour)
	}, func(p *peer) {
		p.setWindow(1 << 20)
		p.get("/unflushed")
		p.take()
		p.get("/size/10")
		p.want("HEADERS 3 :status=200")
		p.must(p.WriteWindowUpdate(0, maxFrame))
		p.want(fmt.Sprint("DATA 1 ", maxFrame))
		p.must(p.WriteWindowUpdate(0, maxFrame))
		p.want("DATA 3 10 END")
	})
}
