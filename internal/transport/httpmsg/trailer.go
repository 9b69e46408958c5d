package httpmsg

import (
	"bufio"
	"bytes"
	"errors"
	"slices"

	"github.com/edge/edge/plugin"
)

const (
	maxTrailerBytes  = 32 << 10
	maxTrailerFields = 100
)

var errLongTrailer = errors.New("the trailer is too long")

// Trailer is empty until a chunked body has been read to its end. Its memory is its own.
func (b *Body) Trailer() []plugin.Field { return b.chunks.trailer }

// readTrailer passes over a line that is longer than the source's buffer.
func (b *Body) readTrailer() error {
	var fields []plugin.Field
	for start, midLine := b.chunks.framing, false; b.chunks.framing-start < maxTrailerBytes; {
		line, err := b.source.ReadSlice('\n')
		b.chunks.framing += int64(len(line))
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		line = TrimLineEnd(line)
		switch {
		case midLine || err != nil:
		case len(line) == 0:
			b.left = 0
			b.chunks.trailer = fields
			return nil
		case len(fields) < maxTrailerFields && bytes.IndexByte(line, ':') > 0:
			fields = append(fields, SplitField(bytes.Clone(line)))
		}
		midLine = err != nil
	}
	return errLongTrailer
}

// AppendLastChunk ends a chunked body.
func AppendLastChunk(dst []byte, trailer []plugin.Field) []byte {
	dst = AppendChunkSize(dst, 0)
	for _, f := range trailer {
		dst = AppendField(dst, f.Name, f.Value)
	}
	return append(dst, "\r\n"...)
}

// headOnlyFields say how a message is framed, routed, authorised, cached or understood. All that was decided at
// its head, and a recipient that merges a trailer into the head would decide it again.
var headOnlyFields = []string{
	"Connection", "Keep-Alive", "Proxy-Connection", "Upgrade", "TE", "Trailer", "Transfer-Encoding",
	"Content-Length", "Content-Encoding", "Content-Range", "Content-Type", "Content-Disposition", "Content-Location",
	"Host", "Forwarded", "X-Real-IP", "Via", "Max-Forwards", "Origin", "Expect", "Range", "Idempotency-Key",
	"Authorization", "Proxy-Authorization", "WWW-Authenticate", "Proxy-Authenticate", "Cookie", "Set-Cookie",
	"Cache-Control", "Pragma", "Age", "Date", "Expires", "Vary", "Location", "Refresh", "Retry-After", "Proxy",
}

var headOnlyPrefixes = []string{"If-", "X-Forwarded-", "X-Accel-"}

// MayTrail reports whether a field of a trailer that has come from a peer may be passed on.
func MayTrail(f plugin.Field) bool {
	isOdd := func(c byte) bool { return (c|0x20)-'a' >= 26 && c-'0' >= 10 && c != '-' }
	isPrefix := func(prefix string) bool { return Is(f.Name[:min(len(prefix), len(f.Name))], prefix) }
	return ValidField(f) && !slices.ContainsFunc(f.Name, isOdd) &&
		!IsAny(f.Name, headOnlyFields...) && !slices.ContainsFunc(headOnlyPrefixes, isPrefix)
}
