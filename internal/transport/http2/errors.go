package http2

import (
	"errors"
	"fmt"

	frames "golang.org/x/net/http2"
)

// What a handler gets from a stream that is closed.
var (
	errConnClosed  = errors.New("the connection was closed")
	errClientReset = errors.New("the client reset the stream")
	errAborted     = errors.New("the response was aborted")
	errEnded       = errors.New("the response has ended")
	errShortEnd    = errors.New("the body is shorter than its Content-Length")
)

// protocolError is a client's breach of the protocol.
type protocolError struct {
	stream  uint32 // that it ends; 0 ends the connection
	code    frames.ErrCode
	problem string
}

func (e *protocolError) Error() string { return fmt.Sprintf("client sent %s: %v", e.problem, e.code) }

func connError(code frames.ErrCode, problem string) error { return &protocolError{0, code, problem} }

func streamError(id uint32, code frames.ErrCode, problem string) error {
	return &protocolError{id, code, problem}
}

// framingError translates what the framer says of a frame.
func framingError(kind frames.FrameType, err error) error {
	problem := "an invalid " + kind.String() + " frame"
	if code, ok := errors.AsType[frames.ConnectionError](err); ok {
		return connError(frames.ErrCode(code), problem)
	}
	failure, ok := errors.AsType[frames.StreamError](err)
	switch {
	case !ok:
		return connError(frames.ErrCodeFrameSize, problem)
	case kind == frames.FrameHeaders: // without its fields, the HPACK table is in doubt
		return connError(failure.Code, problem)
	}
	return streamError(failure.StreamID, failure.Code, problem)
}
