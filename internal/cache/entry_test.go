package cache

import (
	"testing"

	"github.com/edge/edge/plugin"
)

// FuzzEntry checks that a damaged file is a miss, or else an entry that lies within it.
func FuzzEntry(f *testing.F) {
	var header plugin.Header
	header.Add("ETag", []byte(`"a"`))
	whole := appendHead(nil, Meta{Status: 200}, []byte("key"), &header)
	f.Add(whole, uint16(0))
	f.Add(whole, uint16(9))
	f.Add(whole[:len(whole)-1], uint16(1))
	f.Fuzz(func(t *testing.T, start []byte, unread uint16) {
		var e Entry
		total := int64(len(start)) + int64(unread)
		if !e.decode(start, total) {
			return
		}
		e.CopyFields(new(plugin.Header))
		if e.Length < 0 || e.Offset+e.Length != total || unread == 0 && int64(len(e.Body)) != e.Length {
			t.Fatalf("%d bytes at %d of %d", e.Length, e.Offset, total)
		}
	})
}
