package http2

import (
	"errors"

	frames "golang.org/x/net/http2"
)

// handle acts on one frame. The framer has checked its size, and that nothing comes between those of a header block.
func (c *Conn) handle(frame frames.Frame) error {
	if settings, ok := frame.(*frames.SettingsFrame); !c.sawSettings && (!ok || settings.IsAck()) {
		return connError(frames.ErrCodeProtocol, "another frame before its settings")
	}
	c.sawSettings = true
	c.midBody = false
	switch f := frame.(type) {
	case *frames.HeadersFrame:
		return c.onHeaders(f)
	case *frames.ContinuationFrame:
		return c.onContinuation(f)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.checkBacklog(); err != nil {
		return err
	}
	switch f := frame.(type) {
	case *frames.DataFrame:
		return c.onData(f)
	case *frames.RSTStreamFrame:
		return c.onReset(f)
	}
	if err := c.spendOverhead(); err != nil {
		return err
	}
	return c.onControl(frame)
}

// onControl passes over priorities, and frames of unknown types.
func (c *Conn) onControl(frame frames.Frame) error {
	switch f := frame.(type) {
	case *frames.WindowUpdateFrame:
		return c.onWindowUpdate(f)
	case *frames.SettingsFrame:
		return c.onSettings(f)
	case *frames.PingFrame:
		c.onPing(f)
	case *frames.PriorityFrame:
		if f.StreamDep == f.StreamID {
			return streamError(f.StreamID, frames.ErrCodeProtocol, dependsOnItself)
		}
	case *frames.GoAwayFrame:
		c.drain()
	case *frames.PushPromiseFrame:
		return connError(frames.ErrCodeProtocol, "a PUSH_PROMISE frame")
	}
	return nil
}

func (c *Conn) onPing(f *frames.PingFrame) {
	switch {
	case !f.IsAck():
		c.queueControl(frames.FramePing, frames.FlagPingAck, 0, f.Data[:])
	case f.Data == warningPing:
		c.finish()
	default:
		c.stopUpload(f.Data)
	}
}

const dependsOnItself = "a stream that depends on itself"

var errNeverOpened = connError(frames.ErrCodeProtocol, "a frame for a stream that it has not opened")

func (c *Conn) onData(f *frames.DataFrame) error {
	if c.neverOpened(f.StreamID) {
		return errNeverOpened
	}
	c.received += int(f.Length)
	if c.received > maxWindow/2 {
		c.queueWindowUpdate(0, c.received)
		c.received = 0
	}
	s := c.find(f.StreamID)
	switch {
	case s == nil && f.StreamID <= c.lastReset: // it may have been on its way
		return c.spendOverhead()
	case s == nil || s.bodyEnded:
		return streamError(f.StreamID, frames.ErrCodeStreamClosed, "data after the end of a stream")
	case len(f.Data()) == 0 && !f.StreamEnded():
		if err := c.spendOverhead(); err != nil {
			return err
		}
	}
	c.midBody = !f.StreamEnded()
	return s.receive(f)
}

func (c *Conn) onReset(f *frames.RSTStreamFrame) error {
	if c.neverOpened(f.StreamID) {
		return errNeverOpened
	}
	s := c.find(f.StreamID)
	if s == nil {
		return c.spendOverhead()
	}
	lastReset := c.lastReset
	c.cancel(s, errClientReset)
	c.lastReset = lastReset // nothing more can be on its way
	return c.spendReset()
}

func (c *Conn) onWindowUpdate(f *frames.WindowUpdateFrame) error {
	const tooLarge = "too large a window"
	if f.StreamID == 0 {
		c.sendWindow += int64(f.Increment)
		if c.sendWindow > maxWindow {
			return connError(frames.ErrCodeFlowControl, tooLarge)
		}
		c.wakeNextWriter()
		return nil
	}
	if c.neverOpened(f.StreamID) {
		return errNeverOpened
	}
	if s := c.find(f.StreamID); s != nil {
		s.credit += int64(f.Increment)
		if s.window() > maxWindow {
			return streamError(s.id, frames.ErrCodeFlowControl, tooLarge)
		}
		s.changed.Broadcast()
	}
	return nil
}

func (c *Conn) onSettings(f *frames.SettingsFrame) error {
	if f.IsAck() {
		return nil
	}
	if f.NumSettings() > maxSettings {
		return flood("too many settings")
	}
	for i := range f.NumSettings() {
		setting := f.Setting(i)
		if code, invalid := errors.AsType[frames.ConnectionError](setting.Valid()); invalid {
			return connError(frames.ErrCode(code), "an invalid setting")
		}
		if setting.ID == frames.SettingInitialWindowSize {
			c.initialWindow = int64(setting.Val)
		}
	}
	for _, s := range c.streams {
		if s.window() > maxWindow {
			return connError(frames.ErrCodeFlowControl, "a setting that makes a window too large")
		}
	}
	c.wakeAll()
	c.queueControl(frames.FrameSettings, frames.FlagSettingsAck, 0, nil)
	return nil
}
