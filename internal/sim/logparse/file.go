package logparse

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/edge/edge/internal/text/escape"
)

// Source is a log, compressed or not.
type Source struct {
	Name string
	io.Reader
}

// Line is one that could not be used.
type Line struct {
	File   string `json:"file"`
	Number int64  `json:"line"`
	Text   string `json:"text"` // the start of it, safe to print
}

// Lines counts such lines, and keeps the first few.
type Lines struct {
	Count int64  `json:"count"`
	First []Line `json:"first"`
}

const (
	maxLineLength = 256 << 10
	shownLines    = 5
	shownBytes    = 300
	// maxLeadingUnreadable is how many unreadable lines may start a file before it is taken to be in another format.
	maxLeadingUnreadable = 1000
)

func (l *Lines) add(file string, number int64, text []byte) {
	l.Count++
	if len(l.First) < shownLines {
		shown := escape.Terminal(string(text[:min(len(text), shownBytes)]))
		if len(text) > shownBytes {
			shown += "…"
		}
		l.First = append(l.First, Line{file, number, shown})
	}
}

// file reads one source, and stands at an entry of it.
type file struct {
	Parser
	name       string
	number     int
	in         *bufio.Reader
	line, read int64
	unreadable Lines
	next       *Entry
}

func openFile(s Source, formats []*Format) (*file, error) {
	in := bufio.NewReaderSize(s, 64<<10)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		plain, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", s.Name, err)
		}
		in = bufio.NewReaderSize(plain, 16<<10)
	}
	if mark, _ := in.Peek(2); string(mark) == "\xff\xfe" || string(mark) == "\xfe\xff" {
		return nil, fmt.Errorf("%s:1: the file is in UTF-16; save it as UTF-8", s.Name)
	}
	return &file{Parser: Parser{Formats: formats}, name: s.Name, in: in}, nil
}

// readLine cuts a line that is too long, which no format then fits.
func (f *file) readLine() (line []byte, err error) {
	line, err = f.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		for line = bytes.Clone(line); errors.Is(err, bufio.ErrBufferFull); {
			var more []byte
			more, err = f.in.ReadSlice('\n')
			if len(line) <= maxLineLength {
				line = append(line, more...)
			}
		}
	}
	f.line++
	if errors.Is(err, io.EOF) && len(line) > 0 {
		err = nil
	}
	for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	return bytes.TrimPrefix(line, []byte("\ufeff")), err
}

// advance reads the next entry into e, and reports false at the end.
func (f *file) advance(e *Entry) (bool, error) {
	for f.read > 0 || f.unreadable.Count < maxLeadingUnreadable {
		line, err := f.readLine()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return false, fmt.Errorf("reading %s, at line %d: %w", f.name, f.line, err)
		}
		if len(line) <= maxLineLength && f.Parse(line, e) {
			f.read++
			f.next = e
			e.source = f.number
			return true, nil
		}
		if len(bytes.TrimSpace(line)) > 0 {
			f.unreadable.add(f.name, f.line, line)
		}
	}
	if f.read == 0 && f.unreadable.Count > 0 {
		return false, f.otherFormat()
	}
	return false, nil
}

func (f *file) otherFormat() error {
	var expected strings.Builder
	for _, format := range f.Formats {
		fmt.Fprintf(&expected, "\nexpected the format %s:\n  %s", format.Name, escape.Terminal(format.Text))
	}
	first := f.unreadable.First[0]
	return fmt.Errorf(
		"%s:%d: the log is in another format:\n  %s%s\nadd the log_format that wrote it to the configuration",
		f.name, first.Number, first.Text, &expected)
}
