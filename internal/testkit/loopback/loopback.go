// Package loopback gives tests real ports on 127.0.0.1.
package loopback

import (
	"runtime"
	"strconv"
	"syscall"
	"testing"
)

// ReservePort returns a port that refuses connections until something listens on it.
//
// On Linux the port stays the test's until the test ends, even between one listener and the next. A socket that is
// bound and does not listen keeps the kernel from handing the port out, and SO_REUSEADDR, which Go, Redis and nginx
// all set, lets a listener bind beside it. Other systems do not allow that, so there the port is only free for now.
func ReservePort(t testing.TB) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal("reserving a port: ", err)
		}
	}
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	must(err)
	release := func() { _ = syscall.Close(fd) }
	if runtime.GOOS == "linux" {
		t.Cleanup(release)
	} else {
		defer release()
	}
	must(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	must(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(fd)
	must(err)
	return strconv.Itoa(address.(*syscall.SockaddrInet4).Port)
}
