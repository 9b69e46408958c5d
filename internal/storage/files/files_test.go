package files

import (
	"errors"
	"io"
	"testing"

	"golang.org/x/sys/unix"
)

// Each read of a datagram socket returns one piece, as a read of a file may when a signal comes.
func TestReadFullGoesOnAfterAShortRead(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = unix.Close(pair[0])
		_ = unix.Close(pair[1])
	})
	for _, piece := range []string{"pa", "ge", "cut", ""} {
		if _, err := unix.Write(pair[1], []byte(piece)); err != nil {
			t.Fatal(err)
		}
	}
	content := make([]byte, 4)
	if err := readFull(pair[0], content); err != nil || string(content) != "page" {
		t.Errorf("got %q, %v", content, err)
	}
	if err := readFull(pair[0], content); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a file that has shrunk gave %v", err)
	}
}
