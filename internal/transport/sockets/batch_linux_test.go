//go:build amd64 || arm64

package sockets

import (
	"bytes"
	"io"
	"testing"
	"time"
)

// inBatch writes p as a connection does in a busy round.
func inBatch(t *testing.T, c *Conn, p []byte) *batch {
	b := new(batch)
	b.open.Store(true)
	if !b.add(c, p) {
		t.Fatal("the batch refused the write")
	}
	return b
}

func wantRest(t *testing.T, c *Conn, want string) {
	t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(time.Minute))
	if got, err := io.ReadAll(c); err != nil || string(bytes.TrimLeft(got, "\x00")) != want {
		t.Errorf("got %q, %v; want %q", bytes.TrimLeft(got, "\x00"), err, want)
	}
}

func TestABatchedWriteComesBeforeWhatFollowsIt(t *testing.T) {
	for want, follow := range map[string]func(*Conn){
		"first":       func(*Conn) {},
		"first write": func(c *Conn) { _, _ = c.Write([]byte(" write")) },
		"first try":   func(c *Conn) { c.TryWrite([]byte(" try")) },
	} {
		near, far := pair(t)
		b := inBatch(t, near, []byte("first"))
		follow(near)
		_ = near.Close()
		b.flush()
		wantRest(t, far, want)
	}
}

func TestABatchedWriteWaitsForRoom(t *testing.T) {
	for _, closes := range []bool{false, true} {
		near, far := pair(t)
		for filler := make([]byte, 1<<20); near.TryWrite(filler) > 0; { //nolint:revive // until the kernel is full
		}
		b := inBatch(t, near, []byte("the end"))
		b.flush()
		copy(b.data[:cap(b.data)], "garbage")
		if closes {
			_ = near.Close()
			wantRest(t, far, "the end")
			continue
		}
		_ = far.SetReadDeadline(time.Now().Add(time.Minute))
		for got := []byte{}; !bytes.HasSuffix(got, []byte("the end")); {
			piece := make([]byte, 1<<20)
			n, err := far.Read(piece)
			got = append(got, piece[:n]...)
			if err != nil {
				t.Fatal(err)
			}
		}
	}
}
