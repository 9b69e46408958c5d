package httpmsg

import (
	"os"

	"github.com/edge/edge/plugin"
)

// BodyID is the same only for bodies with the same bytes, among all that the process sends. The zero value names none.
type BodyID struct {
	CacheVersion  uint64 // of a cache's entry
	Device, Inode uint64 // or a file
	Stamp         int64  // the entry's checksum, or the time of the file's last change
	Period        int64  // for one whose bytes could change unnoticed
}

// Stored is a whole body that many responses may have: a cached page, or a file.
type Stored struct {
	ID     BodyID
	Length int64
	Bytes  []byte   // the body, if it is in memory
	File   *os.File // or else its file, in which it starts at Offset
	Offset int64
}

// StoredWriter is a [plugin.BodyWriter] that can reuse what it has made of a stored body before.
type StoredWriter interface {
	// WriteStored is the only write of its response.
	WriteStored(Stored) error
}

// Send writes the body as the whole of a response. Only a writer that gets it before any other filter learns its ID.
func (s Stored) Send(w plugin.BodyWriter) error {
	if reuser, ok := w.(StoredWriter); ok && s.ID != (BodyID{}) {
		return reuser.WriteStored(s)
	}
	return s.Copy(w)
}

// Copy writes the bytes.
func (s Stored) Copy(w plugin.BodyWriter) error {
	if s.File != nil && s.Bytes == nil {
		return w.WriteFile(s.File, s.Offset, s.Length)
	}
	_, err := w.Write(s.Bytes)
	return err
}
