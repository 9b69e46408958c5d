package cli_test

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestLogsThatNobodyReadsHoldNothingUp(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.must(syscall.Mkfifo(s.path("pipe"), 0o666))
	reader, err := os.OpenFile(s.path("pipe"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	s.must(err)
	defer reader.Close()
	unread, output, err := os.Pipe()
	s.must(err)
	defer unread.Close()
	defer output.Close()
	s.write("nginx.conf", "pid edge.pid; error_log stderr; error_log error.log notice; http { access_log pipe; "+
		"access_log pipe combined gzip buffer=1k; access_log /dev/stdout; access_log $arg_log; "+
		"server { listen "+s.address+"; } }")
	command := s.command()
	command.Stdout = output
	command.Stderr = output
	s.must(command.Start())
	s.await("the start", s.holds("error.log", "listening on"))
	overflow := func() {
		for range 50 {
			s.want("/"+strings.Repeat("x", 3000)+"?log=pipe", 404, "")
		}
	}
	overflow()
	s.must(command.Process.Signal(syscall.SIGUSR1))
	s.edit("", "")
	overflow()
	s.must(command.Process.Signal(syscall.SIGTERM))
	s.must(command.Wait())
	if !s.holds("error.log", "reloaded the")() || !s.holds("error.log", "lines were dropped")() {
		t.Error("the error log lacks the reload, or the lost lines")
	}
}
