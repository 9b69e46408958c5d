package http2

import (
	"encoding/binary"
	"math"

	frames "golang.org/x/net/http2"

	"github.com/edge/edge/internal/transport/httpmsg"
)

// Frames are written here and not by the framer, which would copy each one more time.

// The layout of a frame's header.
const (
	typeOffset      = 3
	flagsOffset     = 4
	frameHeaderSize = 9
)

const (
	// maxFrame is the least that the protocol allows, and is used both ways.
	maxFrame        = 16 << 10
	headerTableSize = 4 << 10
	defaultWindow   = 1<<16 - 1
	maxWindow       = math.MaxInt32
)

func payloadSize(frame []byte) int { return int(frame[0])<<16 | int(frame[1])<<8 | int(frame[2]) }

func setPayloadSize(frame []byte, size int) { binary.BigEndian.PutUint16(frame[1:], uint16(size)) }

// queue adds a frame to the output, and returns where it starts.
func (c *Conn) queue(kind frames.FrameType, flags frames.Flags, id uint32, payload []byte) (start int) {
	c.out.reserve(frameHeaderSize + len(payload))
	start = len(c.out.data)
	data := append(c.out.data, 0, byte(len(payload)>>8), byte(len(payload)), byte(kind), byte(flags))
	c.out.data = append(binary.BigEndian.AppendUint32(data, id), payload...)
	return start
}

// queueControl adds a frame that is to go without waiting for a response.
func (c *Conn) queueControl(kind frames.FrameType, flags frames.Flags, id uint32, payload []byte) {
	if c.stage < lingering {
		c.queue(kind, flags, id, payload)
		c.scheduleFlush()
	}
}

func word(n uint32) []byte { return []byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)} }

func (c *Conn) queueReset(id uint32, code frames.ErrCode) {
	c.queueControl(frames.FrameRSTStream, 0, id, word(uint32(code)))
}

func (c *Conn) queueWindowUpdate(id uint32, increment int) {
	c.queueControl(frames.FrameWindowUpdate, 0, id, word(uint32(increment)))
}

func (c *Conn) queueGoAway(lastID uint32, code frames.ErrCode) {
	c.queueControl(frames.FrameGoAway, 0, 0, append(word(lastID), word(uint32(code))...))
}

// queueSettings opens the connection's window as far as it goes. The streams' own windows bound what is held, and so
// a body that waits to be read blocks no other.
func (c *Conn) queueSettings() {
	var payload []byte
	for _, setting := range []frames.Setting{
		{ID: frames.SettingMaxConcurrentStreams, Val: uint32(c.settings.MaxStreams)},
		{ID: frames.SettingInitialWindowSize, Val: httpmsg.StreamWindow},
	} {
		payload = append(binary.BigEndian.AppendUint16(payload, uint16(setting.ID)), word(setting.Val)...)
	}
	c.queue(frames.FrameSettings, 0, 0, payload)
	c.queue(frames.FrameWindowUpdate, 0, 0, word(maxWindow-defaultWindow))
}

// queueBlock adds a header block, and returns where its first frame starts. The block has a spare first byte.
func (c *Conn) queueBlock(id uint32, block []byte) (start int) {
	// No field is ever indexed. Once the client knows that, no setting of its own needs an answer in a block.
	if c.tableEmptied {
		block = block[1:]
	}
	c.tableEmptied = true
	start = len(c.out.data)
	for kind := frames.FrameHeaders; ; kind = frames.FrameContinuation {
		if len(block) <= maxFrame {
			c.queue(kind, frames.FlagHeadersEndHeaders, id, block)
			return start
		}
		c.queue(kind, 0, id, block[:maxFrame])
		block = block[maxFrame:]
	}
}
