package sockets

import (
	"bytes"
	"crypto/tls"
	"reflect"
	"unsafe"
)

// crypto/tls keeps the buffers in which it has read its handshake and its largest record, and has no call to free
// them. After one upload that is 40 KB for as long as the connection lasts. So they are reached by their names.
// With a Go that has other fields, they are only kept.
var (
	handshakeBuffer = findTLSBuffer("hand")
	recordBuffer    = findTLSBuffer("rawInput")
)

// keptForRecords is enough for a browser's request, once HPACK has its fields.
const keptForRecords = 2 << 10

type tlsBuffer struct {
	offset uintptr
	found  bool
}

func findTLSBuffer(name string) tlsBuffer {
	field, found := reflect.TypeFor[tls.Conn]().FieldByName(name)
	return tlsBuffer{field.Offset, found && field.Type == reflect.TypeFor[bytes.Buffer]()}
}

func (b tlsBuffer) shrink(conn *tls.Conn, keep int) {
	if !b.found {
		return
	}
	buffer := (*bytes.Buffer)(unsafe.Add(unsafe.Pointer(conn), b.offset))
	if buffer.Len() == 0 && buffer.Cap() > keep {
		*buffer = bytes.Buffer{}
	}
}

// Shrink frees the memory for reading that a connection does not need while it is idle. Only the reader may call it.
func (s *TLSServer) Shrink() {
	handshakeBuffer.shrink(s.Conn, 0)
	recordBuffer.shrink(s.Conn, keptForRecords)
}
