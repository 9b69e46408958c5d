package http2

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	frames "golang.org/x/net/http2"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

func (p *peer) isCutOff() bool {
	return slices.ContainsFunc(p.take(), func(event string) bool {
		return strings.HasPrefix(event, "GOAWAY") && strings.HasSuffix(event, "ENHANCE_YOUR_CALM")
	})
}

func TestEachFloodIsCutOffAtItsBound(t *testing.T) {
	for name, c := range map[string]struct {
		bound int
		step  func(*peer) error
	}{
		"resets": {maxResets, func(p *peer) error {
			return p.WriteRSTStream(p.get("/sleep"), frames.ErrCodeCancel)
		}},
		"provoked resets": {maxResets, func(p *peer) error { return p.WriteWindowUpdate(p.get("/sleep"), 0) }},
		"malformed requests": {maxResets, func(p *peer) error {
			p.get("/", "Upper", "case")
			return nil
		}},
		"streams over the limit": {maxResets + 127, func(p *peer) error {
			p.get("/sleep")
			return nil
		}},
		"PING":          {maxOverhead, func(p *peer) error { return p.WritePing(false, [8]byte{}) }},
		"SETTINGS":      {maxOverhead, func(p *peer) error { return p.WriteSettings() }},
		"empty DATA":    {maxOverhead, func(p *peer) error { return p.WriteData(1, false, nil) }},
		"PRIORITY":      {maxOverhead, func(p *peer) error { return p.WritePriority(1, frames.PriorityParam{}) }},
		"WINDOW_UPDATE": {maxOverhead, func(p *peer) error { return p.WriteWindowUpdate(0, 1) }},
		"unknown":       {maxOverhead, func(p *peer) error { return p.WriteRawFrame(0x77, 0, 0, nil) }},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, shop, func(p *peer) {
				time.Sleep(time.Second) // for what the settings have spent
				p.post("/sleep")
				for range c.bound {
					p.must(c.step(p))
				}
				if p.isCutOff() {
					t.Error("it was cut off too soon")
				}
				p.must(c.step(p))
				if !p.isCutOff() {
					t.Error("it was not cut off")
				}
			})
		})
	}
}

func TestAWindowThatOpensByBytesEarnsNothing(t *testing.T) {
	for increment, want := range map[uint32]bool{1: true, smallFrame: false} {
		run(t, func(_ *httpmsg.Head, client httpmsg.Client) {
			startResponse(client, 200, -1)
			_, _ = client.Write(make([]byte, 2<<20))
		}, func(p *peer) {
			p.setWindow(0)
			p.must(p.WriteWindowUpdate(0, 1<<30))
			id := p.get("/")
			for range maxOverhead {
				p.must(p.WriteWindowUpdate(id, increment))
				p.send()
			}
			if p.isCutOff() != want {
				t.Errorf("with updates of %d, cut off: %v", increment, !want)
			}
		})
	}
}

func TestAHeaderBlockWithoutEndIsCutOff(t *testing.T) {
	for size, bound := range map[int]int{0: 40, maxFrame: 4} {
		run(t, shop, func(p *peer) {
			piece := bytes.Repeat(anyField, size)
			p.must(p.WriteHeaders(frames.HeadersFrameParam{StreamID: 1, BlockFragment: piece}))
			for range bound - 1 {
				p.must(p.WriteContinuation(1, false, piece))
			}
			p.want()
			p.must(p.WriteContinuation(1, false, piece))
			p.want("GOAWAY 0 ENHANCE_YOUR_CALM")
		})
	}
}

func TestAnHPACKBombIsNotUnpacked(t *testing.T) {
	run(t, func(head *httpmsg.Head, client httpmsg.Client) {
		if held := len(client.(*stream).text); held > testSettings.MaxHead {
			t.Errorf("the head takes %d bytes", held)
		}
		shop(head, client)
	}, func(p *peer) {
		p.get("/", slices.Repeat([]string{"a", strings.Repeat("a", 3000)}, 10_000)...)
		p.want("HEADERS 1 :status=494 END")
		p.get("/")
		p.want("HEADERS 3 :status=200 END")
	})
}

func TestAnswersDoNotPileUpForAClientThatNeverReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := connect(t, testSettings, func(_ *httpmsg.Head, client httpmsg.Client) {
			response := &plugin.Response{Status: 200}
			response.Header.Add("x-large", bytes.Repeat([]byte("a"), 8<<10))
			client.WriteHead(response, httpmsg.SendOptions{KeepAlive: time.Hour})
			client.Abort()
		})
		p.greet()
		for range 300 {
			p.get("/")
			p.send()
			if len(p.logged) > 0 {
				break
			}
		}
		p.lasts(partingTime)
		if got := fmt.Sprint(p.logged); !strings.Contains(got, "without reading the answers") {
			t.Error(got)
		}
	})
}

// A browser that leaves a page cancels its images, and at once asks for those of the next.
func TestResetStreamsCountUntilTheirHandlersEnd(t *testing.T) {
	var running, most atomic.Int32
	run(t, func(head *httpmsg.Head, client httpmsg.Client) {
		if now := running.Add(1); now > int32(testSettings.MaxStreams) {
			most.Store(now)
		}
		time.Sleep(time.Second)
		running.Add(-1)
		shop(head, client)
	}, func(p *peer) {
		for range 50 {
			first := p.nextID
			for range 100 {
				p.get("/image")
			}
			p.want()
			for id := first; id < p.nextID; id += 2 {
				p.must(p.WriteRSTStream(id, frames.ErrCodeCancel))
			}
			for range 100 {
				p.get("/image")
			}
			p.want()
			time.Sleep(2 * time.Second)
			if answers := p.take(); len(answers) != 100 || !strings.HasSuffix(answers[99], ":status=200 END") {
				t.Fatalf("the next page got %q", answers)
			}
		}
		if most.Load() != 0 {
			t.Errorf("%d handlers ran at once", most.Load())
		}
	})
}
