package http2

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	frames "golang.org/x/net/http2"
)

func TestDrainServesTheRequestsThatCrossIt(t *testing.T) {
	for _, confirms := range []bool{true, false} {
		run(t, shop, func(p *peer) {
			p.conn.Drain()
			p.want("GOAWAY 2147483647 NO_ERROR", "PING 0")
			p.get("/sleep")
			p.want()
			if confirms {
				p.must(p.WritePing(true, warningPing))
			} else {
				time.Sleep(warningTime)
			}
			p.want("GOAWAY 1 NO_ERROR")
			p.get("/")
			p.want()
			<-p.ended
			p.want("HEADERS 1 :status=200 END")
		})
	}
}

type halfCloser struct{ net.Conn }

func (halfCloser) CloseWrite() error { return nil }

func TestAConnectionLingersWhileItsClientSends(t *testing.T) {
	for updates, want := range map[int]time.Duration{0: lingeringTimeout, 7: lingeringTime - 28*time.Second} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			p := connectOver(t, halfCloser{near}, far, testSettings, shop)
			go func() { _ = p.listen() }()
			p.greet()
			p.conn.Drain()
			p.must(p.WritePing(true, warningPing))
			p.send()
			for range updates {
				time.Sleep(4 * time.Second)
				p.must(p.WriteWindowUpdate(0, 1000))
				p.send()
			}
			p.lasts(want)
		})
	}
}

func TestShedTakesNoMoreRequests(t *testing.T) {
	run(t, shop, func(p *peer) {
		p.get("/sleep")
		p.send()
		p.conn.Shed()
		p.get("/")
		p.want("GOAWAY 1 NO_ERROR")
		p.lasts(5 * time.Second)
		p.want("HEADERS 1 :status=200 END")
	})
}

func TestTimeouts(t *testing.T) {
	t.Run("before a request", func(t *testing.T) {
		run(t, shop, func(p *peer) { p.lasts(testSettings.HeadTimeout) })
	})
	t.Run("between requests, which a PING is not", func(t *testing.T) {
		run(t, shop, func(p *peer) {
			p.get("/sleep")
			p.send()
			time.Sleep(time.Minute)
			p.must(p.WritePing(false, [8]byte{}))
			p.take()
			p.lasts(testSettings.IdleTimeout - 55*time.Second)
			p.want("GOAWAY 1 NO_ERROR")
		})
	})
	t.Run("in a header block", func(t *testing.T) {
		run(t, shop, func(p *peer) {
			p.get("/")
			p.must(p.WriteHeaders(frames.HeadersFrameParam{StreamID: 3, BlockFragment: anyField}))
			p.send()
			time.Sleep(time.Second)
			p.must(p.WriteContinuation(3, false, anyField))
			p.send()
			p.lasts(testSettings.HeadTimeout - time.Second)
		})
	})
	t.Run("in a HEADERS frame", func(t *testing.T) {
		run(t, shop, func(p *peer) {
			p.get("/")
			p.get("/")
			p.output.Truncate(p.output.Len() - 1)
			p.send()
			p.lasts(testSettings.HeadTimeout)
		})
	})
}

func TestFramesMayArriveAByteAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := connect(t, testSettings, shop)
		go func() { _ = p.listen() }()
		p.greet()
		p.must(p.WriteDataPadded(p.post("/read"), true, []byte("order"), make([]byte, 9)))
		for p.output.Len() > 0 {
			_, err := p.socket.Write(p.output.Next(1))
			p.must(err)
		}
		p.want("SETTINGS 0", "WINDOW_UPDATE 0", "SETTINGS 0", "HEADERS 1 :status=200", "DATA 1 5 END")
	})
}
