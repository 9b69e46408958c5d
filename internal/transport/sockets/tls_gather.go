package sockets

import (
	"cmp"
	"net"
	"sync"
)

const (
	smallestRecord = 1100     // TLS makes one record of a write up to this size, however new the connection is
	maxGather      = 32 << 10 // a client that is slow holds this much
)

var gatherBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, maxGather+1<<10)) }}

// gatherer joins the records of one write, each of which TLS would give a system call and a packet of its own.
type gatherer struct {
	mu      sync.Mutex // TLS also writes when it reads, to answer a change of keys
	records *[]byte    // nil unless it is gathering
	err     error      // TLS does not know that those records were lost
}

func (g *gatherer) begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.records = gatherBuffers.Get().(*[]byte)
}

func (g *gatherer) write(socket net.Conn, record []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.err != nil:
		return 0, g.err
	case g.records == nil:
		return socket.Write(record)
	}
	*g.records = append(*g.records, record...)
	return len(record), nil
}

// end sends what has been gathered.
func (g *gatherer) end(socket net.Conn) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(*g.records) > 0 {
		_, g.err = socket.Write(*g.records)
	}
	*g.records = (*g.records)[:0]
	gatherBuffers.Put(g.records)
	g.records = nil
	return g.err
}

// tryWrite neither waits nor overtakes a write in progress.
func (g *gatherer) tryWrite(socket net.Conn, record []byte) (int, error) {
	writer, ok := socket.(TryWriter)
	if !ok || !g.mu.TryLock() {
		return 0, net.ErrClosed
	}
	defer g.mu.Unlock()
	if g.records != nil || g.err != nil {
		return 0, net.ErrClosed
	}
	return writer.TryWrite(record), nil
}

// Write allows one caller at a time.
func (s *TLSServer) Write(p []byte) (written int, err error) {
	if len(p) <= smallestRecord {
		return s.Conn.Write(p)
	}
	t := &s.transport
	for written < len(p) {
		t.gatherer.begin()
		n, err := s.Conn.Write(p[written:min(written+maxGather, len(p))])
		if err := cmp.Or(t.gatherer.end(t.Conn), err); err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}
