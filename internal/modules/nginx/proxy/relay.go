package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/edge/edge/internal/storage/spool"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// relay passes the upstream's response to the client, and into the cache if it may be shared.
func (x *exchange) relay() plugin.Outcome {
	buffered := x.buffers()
	// The conditions and ranges that a fill kept from the upstream are answered here.
	x.adoptHead(x.call.Status, x.call.Length, x.storable)
	x.beginFill(buffered)
	if buffered {
		x.limitReadRate()
	} else {
		x.call.ReleasePermits()
	}
	file := x.beginStoring()
	whole := false
	defer func() { file.end(x.r, whole) }()

	calls := x.calls
	if body, ok := x.call.BufferedBody(); ok {
		if x.fill != nil {
			_, _ = x.fill.Write(body)
			x.logFill(x.commitFill())
		}
		client := file.to(x.r.SendHeader())
		if x.record.Composition != nil && x.calls == calls { // its fragments may need the connection
			body = bytes.Clone(body)
			x.releaseShared()
		}
		_, _ = client.Write(body) // a failure shows when the body is closed
		whole = true
		return plugin.Done()
	}

	stopped := x.record.Stopped
	client := file.to(x.r.SendHeader())
	if x.calls != calls { // a filter refused the response, and its error page was proxied
		return plugin.Done()
	}
	if x.fill == nil && x.record.Stopped.Reason == plugin.ReasonResource && x.record.Stopped != stopped {
		return plugin.Done() // it was shed for want of the memory that relaying takes
	}
	if !x.call.Buffered() {
		_ = client.Flush()
	}
	x.call.Watch()
	body := &upstreamBody{call: x.call}
	var readErr, writeErr error
	if buffered {
		readErr, writeErr = x.relayBuffered(client, body)
	} else {
		readErr, writeErr = forward(client, body)
	}
	switch {
	case writeErr != nil:
		x.r.Logf(plugin.Info, "%v while sending to the client", writeErr)
		return plugin.Status(plugin.StatusClientGone)
	case readErr != nil:
		return x.call.Interrupted(readErr)
	}
	x.relayTrailer(body.trailer)
	whole = true
	return plugin.Done()
}

func (x *exchange) buffers() bool {
	wish := x.call.Header.Get("X-Accel-Buffering")
	if httpmsg.IsAny(wish, "yes", "no") && x.ignore&ignoreAccelBuffering == 0 {
		return httpmsg.Is(wish, "yes")
	}
	return x.policy.Buffers
}

func (x *exchange) limitReadRate() {
	if x.readRate == nil {
		return
	}
	text := x.readRate.Eval(x.r)
	rate, err := plugin.ParseSize(string(text))
	if err != nil && len(text) > 0 {
		x.r.Logf(plugin.Error, "%s: %v", readRate[x.via].Name, err)
	}
	x.call.ReadRate = rate
}

// tunnel joins the two connections, as for a WebSocket.
func (x *exchange) tunnel() plugin.Outcome {
	x.endFill()
	x.call.ReleasePermits()
	x.adoptHead(x.call.Status, -1, false)
	x.r.SendHeader()
	if reader, conn := x.r.Hijack(); conn != nil {
		httpmsg.Tunnel(httpmsg.TunnelEnd{Reader: reader, Conn: conn}, x.call.Hijack(), x.clock, x.policy.ReadTimeout)
		return plugin.Done()
	}
	return plugin.Status(plugin.StatusClose)
}

// forward sends each piece on as it arrives.
func forward(client plugin.BodyWriter, source io.Reader) (readErr, writeErr error) {
	buffer := httpmsg.NewBuffer()
	defer buffer.Release()
	for readErr == nil && writeErr == nil {
		var n int
		n, readErr = source.Read(buffer[:])
		if n > 0 {
			_, writeErr = client.Write(buffer[:n])
			if writeErr == nil && readErr == nil {
				writeErr = client.Flush()
			}
		}
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	return readErr, writeErr
}

// relayBuffered reads the upstream at its own pace, on another goroutine, so
// that a slow client holds neither its connection nor the cache lock.
func (x *exchange) relayBuffered(client plugin.BodyWriter, body io.Reader) (readErr, writeErr error) {
	pipe := spool.NewPipe(x.tempDir, x.maxTempFile)
	stored := make(chan error, 1)
	if page := x.record.Composition; page != nil && x.call.IsCounted() {
		page.EndCall = func() { x.awaitPump(pipe) }
		defer func() { page.EndCall = nil }()
	}
	x.call.FreezeRecord()
	go func() {
		var readErr, storeErr error
		defer func() {
			if cause := recover(); cause != nil {
				readErr = fmt.Errorf("panic: %v", cause)
			}
			pipe.End(readErr)
			stored <- storeErr
		}()
		readErr, storeErr = x.pump(pipe, body)
	}()
	defer func() {
		_ = pipe.Close()
		storeErr := <-stored
		x.call.ThawRecord()
		x.logFill(storeErr)
	}()
	return forward(client, pipe)
}

// awaitPump returns once the call has no permits. A body that outgrows the pipe goes on without them, as a stream.
func (x *exchange) awaitPump(pipe *spool.Pipe) {
	if ended := pipe.AwaitWriter(); !ended {
		x.call.ReleasePermits()
	}
}

// pump must not touch the request, which belongs to the goroutine that is sending.
func (x *exchange) pump(pipe *spool.Pipe, body io.Reader) (readErr, storeErr error) {
	defer x.releaseShared()
	buffer := httpmsg.NewBuffer()
	defer buffer.Release()
	for readErr == nil {
		var n int
		n, readErr = body.Read(buffer[:])
		if x.fill != nil {
			_, _ = x.fill.Write(buffer[:n])
			// The entry is there before the client has its last byte, and can ask again.
			if errors.Is(readErr, io.EOF) {
				storeErr = x.commitFill()
			}
		}
		// A fill goes on without its client.
		if _, err := pipe.Write(buffer[:n]); err != nil && x.fill == nil {
			x.call.Drain()
			return err, storeErr
		}
	}
	return readErr, storeErr
}
