package cache

import (
	"bytes"
	"encoding/binary"
	"os"
	"time"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Meta is what an entry says about itself.
type Meta struct {
	Status int
	// ErrorOnly marks a status that has no response of its own, and goes to error_page.
	ErrorOnly bool
	// HeadOnly marks the answer to a HEAD, which is no answer to a GET.
	HeadOnly bool
	// Shared marks the answer to a request that did not bypass the cache. Any other may be stored, yet never served.
	Shared bool
	// Public marks a shared answer to a request that had no credentials.
	Public bool
	Lifetime
	Variant Key // of the request that fetched it, if it has a Vary
	// Page is only for storing. An open entry leaves it empty, since no hit needs it.
	Page Page
}

// Entry is a stored response, open for reading.
type Entry struct {
	Meta
	Key    Key
	Length int64
	Body   []byte   // the body, if it is in memory
	File   *os.File // or else its file, in which it starts at Offset
	Offset int64

	version  uint64
	modified int64 // its file's time
	summed   bool  // all are, but those of version 1
	sum      uint32
	head     []byte // all before the body
	fields   []byte
	buffer   *httpmsg.Buffer
}

// Release closes the entry, and leaves it empty. Its bytes must not be used afterwards.
func (e *Entry) Release() {
	if e.File != nil {
		disk.Close(e.File)
	}
	if e.buffer != nil {
		e.buffer.Release()
	}
	*e = Entry{}
}

// Found reports whether the entry holds a response.
func (e *Entry) Found() bool { return e.Status != 0 }

// Stored returns the body, for sending.
func (e *Entry) Stored() httpmsg.Stored {
	body := httpmsg.Stored{Length: e.Length, Bytes: e.Body, File: e.File, Offset: e.Offset}
	if e.version != 0 {
		body.ID = httpmsg.BodyID{CacheVersion: e.version, Stamp: int64(e.sum)}
	}
	return body
}

func (e *Entry) keyText() []byte {
	text, _ := cutText(e.fields)
	return text
}

// CopyFields adds the stored fields to header.
func (e *Entry) CopyFields(header *plugin.Header) {
	_, rest := cutText(e.fields) // the key
	for len(rest) > 0 {
		var name, value []byte
		name, rest = cutText(rest)
		value, rest = cutText(rest)
		if len(name) > 0 {
			header.Add(string(name), value)
		}
	}
}

func (e *Entry) page() Page {
	_, rest := cutText(e.fields) // the key
	name, rest := cutText(rest)
	if len(name) > 0 {
		return Page{}
	}
	value, _ := cutText(rest)
	return decodePage(value)
}

// The format of an entry, on disk and in memory. Numbers are little-endian,
// and times are milliseconds since 1970.
//
//	 0  "edge", and the format's version in 1 byte
//	 5  flags (1), status (2), length of the texts (4), length of the body (8)
//	20  expires, stale while updating until, stale on error until (8 each)
//	44  variant (32)
//	76  CRC-32C (4) of the flags, status, variant, texts and body; version 1 lacks it
//	80  texts, each after its length as a uvarint: the key (see key.go), then names and values. The first
//	    name may be empty: its value is then the page, as three texts (see page.go)
//	    the body
const (
	magic         = "edge\x02"
	magicV1       = "edge\x01"
	flagsAt       = 5
	textsLengthAt = 8
	lengthAt      = 12
	lifetimeAt    = 20
	variantAt     = 44
	sumAt         = 76
	textsAt       = 80

	flagErrorOnly = 1
	flagHeadOnly  = 2
	flagPublic    = 4
	flagShared    = 8
)

var byteOrder = binary.LittleEndian

func appendHead(dst []byte, meta Meta, keyText []byte, header *plugin.Header) []byte {
	var flags byte
	if meta.ErrorOnly {
		flags = flagErrorOnly
	}
	if meta.HeadOnly {
		flags |= flagHeadOnly
	}
	if meta.Shared {
		flags |= flagShared
	}
	if meta.Public {
		flags |= flagPublic
	}
	dst = byteOrder.AppendUint16(append(append(dst, magic...), flags), uint16(meta.Status))
	dst = append(dst, make([]byte, 12)...)
	dst = append(appendLifetime(dst, meta.Lifetime), meta.Variant[:]...)
	dst = appendText(append(dst, make([]byte, textsAt-sumAt)...), keyText)
	if meta.Page.Path != "" {
		dst = appendText(appendText(dst, nil), meta.Page.encode())
	}
	for _, field := range header.Fields() {
		dst = appendText(appendText(dst, field.Name), field.Value)
	}
	byteOrder.PutUint32(dst[textsLengthAt:], uint32(len(dst)-textsAt))
	return dst
}

func appendLifetime(dst []byte, l Lifetime) []byte {
	for _, t := range [...]time.Time{l.Expires, l.WhileUpdating, l.OnError} {
		dst = byteOrder.AppendUint64(dst, uint64(t.UnixMilli()))
	}
	return dst
}

func appendText(dst, text []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// cutText returns nothing at all if the data is damaged.
func cutText(data []byte) (text, rest []byte) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, nil
	}
	return data[n : n+int(length)], data[n+int(length):]
}

// decode reads the start of an entry whose whole size is total, and reports whether its lengths fit.
func (e *Entry) decode(data []byte, total int64) bool {
	e.summed = bytes.HasPrefix(data, []byte(magic))
	start := int64(textsAt)
	if !e.summed {
		start = sumAt
	}
	if int64(len(data)) < start || !e.summed && !bytes.HasPrefix(data, []byte(magicV1)) {
		return false
	}
	offset := start + int64(byteOrder.Uint32(data[textsLengthAt:]))
	length := int64(byteOrder.Uint64(data[lengthAt:]))
	status := int(byteOrder.Uint16(data[6:]))
	if offset > int64(len(data)) || offset+length != total || status < 200 || status > 999 {
		return false
	}
	at := func(i int) time.Time { return time.UnixMilli(int64(byteOrder.Uint64(data[lifetimeAt+8*i:]))) }
	e.Meta = Meta{
		Status: status, ErrorOnly: data[flagsAt]&flagErrorOnly != 0, HeadOnly: data[flagsAt]&flagHeadOnly != 0,
		Shared: data[flagsAt]&flagShared != 0, Public: data[flagsAt]&flagPublic != 0,
		Lifetime: Lifetime{at(0), at(1), at(2)}, Variant: Key(data[variantAt:sumAt]),
	}
	if e.summed {
		e.sum = byteOrder.Uint32(data[sumAt:])
	}
	e.head = data[:offset]
	e.fields = data[start:offset]
	e.Offset = offset
	e.Length = length
	if int64(len(data)) == total {
		e.Body = data[offset:]
	}
	return true
}

// sumOfHead leaves out the lengths, which decode checks, and the lifetime, which Renew changes.
func sumOfHead(head []byte) checksum {
	return checksum(0).with(head[flagsAt:textsLengthAt]).with(head[variantAt:sumAt]).with(head[textsAt:])
}

// hasSum reports whether the entry is as it was written, if this is its body.
func (e *Entry) hasSum(body []byte) bool {
	return !e.summed || uint32(sumOfHead(e.head).with(body)) == e.sum
}
