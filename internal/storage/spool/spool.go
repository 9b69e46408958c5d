// Package spool holds bodies in bounded memory, and the rest in a temporary file. A [Store] keeps a whole request
// body, to be read again for a retry. A [Pipe] buffers a response, so that a slow client does not hold an upstream
// up.
package spool

import (
	"bytes"
	"io"
	"os"
)

// tempFile returns a file that has no name, so that nothing is left after a crash.
func tempFile(dir string) (*os.File, error) {
	if dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	file, err := os.CreateTemp(dir, "edge-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// Store takes a body once, to be read any number of times.
type Store struct {
	Memory int64  // how much is held without a file
	Dir    string // for the file; "" is the system's

	buffered []byte
	file     *os.File
	size     int64
}

func (s *Store) Write(p []byte) (n int, err error) {
	s.size += int64(len(p))
	if s.size <= s.Memory {
		s.buffered = append(s.buffered, p...)
		return len(p), nil
	}
	if s.file == nil {
		s.file, err = tempFile(s.Dir)
		if err != nil {
			return 0, err
		}
		_, err = s.file.Write(s.buffered)
		if err != nil {
			return 0, err
		}
		s.buffered = nil
	}
	return s.file.Write(p)
}

// Reader returns all that was written.
func (s *Store) Reader() *io.SectionReader {
	if s.file != nil {
		return io.NewSectionReader(s.file, 0, s.size)
	}
	return io.NewSectionReader(bytes.NewReader(s.buffered), 0, s.size)
}

// Release frees the file, and leaves the store empty.
func (s *Store) Release() {
	if s.file != nil {
		_ = s.file.Close()
	}
	*s = Store{}
}
