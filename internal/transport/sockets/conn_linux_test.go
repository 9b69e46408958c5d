//go:build amd64 || arm64

package sockets

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func pair(t *testing.T) (near, far *Conn) {
	l, err := Listen("tcp4", "127.0.0.1:0", 0, Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	dialed, err := Dial(t.Context(), "tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = dialed.Close()
		_ = accepted.Close()
	})
	if dialed.LocalAddr().String() != accepted.RemoteAddr().String() {
		t.Errorf("%v is seen as %v", dialed.LocalAddr(), accepted.RemoteAddr())
	}
	return dialed.(*Conn), accepted.(*Conn)
}

// A lost wake-up shows here as a timeout.
func TestNoWakeUpIsLost(t *testing.T) {
	var all sync.WaitGroup
	for range 8 {
		near, far := pair(t)
		_ = near.SetDeadline(time.Now().Add(time.Minute))
		all.Go(func() { _, _ = io.Copy(far, far) })
		all.Go(func() {
			defer near.Close()
			for i := range 2000 {
				sent := bytes.Repeat([]byte{byte(i)}, 1+i%70)
				_, _ = near.Write(sent)
				got := make([]byte, len(sent))
				if _, err := io.ReadFull(near, got); err != nil || !bytes.Equal(got, sent) {
					t.Errorf("message %d: %v", i, err)
					return
				}
			}
		})
	}
	all.Wait()
}

func TestLargeWritesAndFilesArriveBeforeTheEnd(t *testing.T) {
	near, far := pair(t)
	data := bytes.Repeat([]byte("0123456789"), 1<<20)
	path := filepath.Join(t.TempDir(), "f")
	_ = os.WriteFile(path, data, 0o600)
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	go func() {
		_, _ = near.Write(data)
		_, _ = near.SendFile(file, 3, int64(len(data))-3)
		_ = near.CloseWrite()
	}()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, append(data, data[3:]...)) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestWhatEndsAWait(t *testing.T) {
	for name, c := range map[string]struct {
		event func(near, far *Conn)
		want  error
	}{
		"data":       {func(_, far *Conn) { _, _ = far.Write([]byte("x")) }, nil},
		"peer close": {func(_, far *Conn) { _ = far.Close() }, io.EOF},
		"own close":  {func(near, _ *Conn) { _ = near.Close() }, net.ErrClosed},
		"deadline": {
			func(near, _ *Conn) { _ = near.SetReadDeadline(time.Now().Add(time.Millisecond)) }, os.ErrDeadlineExceeded,
		},
	} {
		for _, park := range []bool{false, true} {
			near, far := pair(t)
			_ = near.SetReadDeadline(time.Now().Add(time.Hour))
			resumed := make(chan struct{})
			if park && !near.Park(func() { close(resumed) }) {
				t.Fatalf("%s: a quiet socket did not park", name)
			}
			time.AfterFunc(5*time.Millisecond, func() { c.event(near, far) })
			if park {
				<-resumed
			}
			if _, err := near.Read(make([]byte, 8)); !errors.Is(err, c.want) {
				t.Errorf("%s, parked %v: got %v", name, park, err)
			}
		}
	}
}

func TestADeadlineThatMovedDoesNotFire(t *testing.T) {
	near, far := pair(t)
	_ = near.SetReadDeadline(time.Now().Add(20 * time.Millisecond))
	near.in.expired() // starts the timer, as a wait would
	_ = near.SetReadDeadline(time.Now().Add(time.Hour))
	time.AfterFunc(60*time.Millisecond, func() { _, _ = far.Write([]byte("x")) })
	if _, err := near.Read(make([]byte, 8)); err != nil {
		t.Error(err)
	}
}

func TestIsIdleAndARefusedDial(t *testing.T) {
	near, far := pair(t)
	if !near.IsIdle(true) {
		t.Error("a new socket is not quiet")
	}
	_, _ = far.Write([]byte("stray"))
	if near.AwaitRead() != nil || near.IsIdle(false) {
		t.Error("stray bytes went unnoticed")
	}
	if _, err := Dial(t.Context(), "tcp", near.RemoteAddr().String()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("dialing a closed listener: %v", err)
	}
}

func TestADialAfterARefusalConnects(t *testing.T) {
	l, err := Listen("tcp4", "127.0.0.1:0", 0, Options{})
	if err != nil {
		t.Fatal(err)
	}
	_ = l.Close()
	for range 3 {
		if _, err := Dial(t.Context(), "tcp", l.Addr().String()); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("a closed port gave %v", err)
		}
	}
	near, far := pair(t)
	_, _ = near.Write([]byte("word"))
	_ = near.Close()
	if got, err := io.ReadAll(far); string(got) != "word" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAHungSendfileKeepsItsDescriptorFromOtherClients(t *testing.T) {
	near, far := pair(t)
	fd := near.borrow()
	_ = near.Close()
	if got, err := io.ReadAll(far); len(got) > 0 || err != nil {
		t.Errorf("the client got %q, %v", got, err)
	}
	if _, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil {
		t.Errorf("the descriptor is free: %v", err)
	}
	near.giveBack(fd)
}
