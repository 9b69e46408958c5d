package http2

import (
	"encoding/binary"
	"slices"

	frames "golang.org/x/net/http2"
)

// A client that is still sending when its response ends is asked to stop, by a reset with NO_ERROR. Some versions of
// curl lose a response that they read together with that reset. So a PING goes first, and the reset follows its answer.

// maxUnstopped is the most streams whose reset may wait.
const maxUnstopped = 128

func (c *Conn) stopUploadLater(id uint32) {
	if len(c.unstopped) == maxUnstopped {
		c.stopUploads()
	}
	c.unstopped = append(c.unstopped, id)
	c.queueControl(frames.FramePing, 0, 0, binary.BigEndian.AppendUint64(nil, uint64(id)))
}

// stopUpload takes the answer to a PING.
func (c *Conn) stopUpload(ping [8]byte) {
	index := slices.Index(c.unstopped, uint32(binary.BigEndian.Uint64(ping[:])))
	if index >= 0 {
		c.queueReset(c.unstopped[index], frames.ErrCodeNo)
		c.unstopped = slices.Delete(c.unstopped, index, index+1)
	}
}

func (c *Conn) stopUploads() {
	for _, id := range c.unstopped {
		c.queueReset(id, frames.ErrCodeNo)
	}
	c.unstopped = nil
}
