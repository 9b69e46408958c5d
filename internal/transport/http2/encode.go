package http2

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2/hpack"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// As in nginx, responses use only HPACK's static table. So a head is encoded without the connection's lock, an idle
// connection keeps no table for them, and the size of one response says nothing of another's fields.

// The first bits of HPACK's instructions.
const (
	indexed      = 0x80
	addedToTable = 0x40
	emptyTable   = 0x20
	notIndexed   = 0x00
	neverIndexed = 0x10 // nor by a proxy
)

// Entries of the static table.
const (
	status200     = 8
	contentLength = 28
	staticEntries = 61
)

// knownName is how a field of some name is sent.
type knownName struct {
	index   int // in the static table; 0 if it is not there
	kind    byte
	dropped bool
}

var knownNames = func() map[string]knownName {
	names := map[string]knownName{}
	for index := 1; index <= staticEntries; index++ {
		fields, _ := hpack.NewDecoder(0, nil).DecodeFull([]byte{indexed | byte(index)})
		names[fields[0].Name] = knownName{index: index, kind: notIndexed}
	}
	for _, name := range []string{"set-cookie", "cookie", "authorization", "proxy-authorization"} {
		names[name] = knownName{index: names[name].index, kind: neverIndexed}
	}
	for _, name := range []string{
		"content-length", "transfer-encoding", "connection", "keep-alive", "proxy-connection", "upgrade", "te",
	} {
		names[name] = knownName{dropped: true}
	}
	return names
}()

// lowerTokens has each byte that a name may have in lower case, and 0 for any other.
var lowerTokens = func() (table [256]byte) {
	for c := range table {
		if httpguts.IsTokenRune(rune(c)) {
			table[c] = bytes.ToLower([]byte{byte(c)})[0]
		}
	}
	return table
}()

// startBlock reuses memory for a header block. Only a connection's first block is sent with the byte that it adds.
func startBlock(memory []byte) []byte { return append(memory[:0], emptyTable) }

func appendStatus(dst []byte, status int) []byte {
	if status == 200 {
		return append(dst, indexed|status200)
	}
	return appendNumber(dst, status200, int64(status))
}

func appendLength(dst []byte, length int64) []byte { return appendNumber(dst, contentLength, length) }

func appendNumber(dst []byte, name int, value int64) []byte {
	var digits [20]byte
	return appendString(appendInteger(dst, notIndexed, 4, name), strconv.AppendInt(digits[:0], value, 10))
}

// appendFields leaves out those for which a client would reset the stream. size is that of the names and values.
func appendFields(dst []byte, fields []plugin.Field) (_ []byte, size int) {
	var memory [64]byte
	for _, f := range fields {
		name, validName := lowerName(memory[:0], f.Name)
		value, validValue := cleanValue(f.Value)
		known := knownNames[string(name)]
		if !validName || !validValue || known.dropped {
			continue
		}
		dst = appendInteger(dst, known.kind, 4, known.index)
		if known.index == 0 {
			dst = appendString(dst, name)
		}
		dst = appendString(dst, value)
		size += len(name) + len(value)
	}
	return dst, size
}

func lowerName(dst, name []byte) (_ []byte, valid bool) {
	dst = append(dst, name...)
	for i, c := range dst {
		dst[i] = lowerTokens[c]
	}
	return dst, len(dst) > 0 && bytes.IndexByte(dst, 0) < 0
}

// cleanValue escapes line breaks as HTTP/1 does, and strips the blanks that the protocol forbids.
func cleanValue(value []byte) (_ []byte, valid bool) {
	if hasControl(value) {
		value = uri.FieldValue.Append(nil, value)
		if hasControl(value) {
			return nil, false
		}
	}
	return httpmsg.TrimBlanks(value), true
}

func hasControl(value []byte) bool {
	for _, c := range value {
		if c < ' ' && c != '\t' || c == 0x7f {
			return true
		}
	}
	return false
}

// appendInteger puts n in the low bits of first, and in more bytes if it does not fit.
func appendInteger(dst []byte, first byte, bits, n int) []byte {
	limit := 1<<bits - 1
	if n < limit {
		return append(dst, first|byte(n))
	}
	return binary.AppendUvarint(append(dst, first|byte(limit)), uint64(n-limit))
}

func appendString(dst, text []byte) []byte {
	return append(appendInteger(dst, 0, 7, len(text)), text...)
}
