package edgetest

import (
	"io"
	"net"
)

// Bridge returns a real loopback address that leads to the world's port 80, until the test ends.
// The world must be on real time.
func (w *World) Bridge() (address string) {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	w.Must(err)
	w.Cleanup(func() { _ = l.Close() })
	relay := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}
	go func() {
		for outer, err := l.Accept(); err == nil; outer, err = l.Accept() {
			if inner, err := w.Network.DialContext(w.Context(), "tcp", "127.0.0.1:80"); err != nil {
				_ = outer.Close()
			} else {
				go relay(inner, outer)
				go relay(outer, inner)
			}
		}
	}()
	return l.Addr().String()
}
