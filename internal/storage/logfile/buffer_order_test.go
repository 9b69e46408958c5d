package logfile

import (
	"strings"
	"testing"
	"time"
)

// gatedLog holds its first write until it is opened.
type gatedLog struct {
	text          strings.Builder
	reached, open chan struct{}
}

func (l *gatedLog) Write(p []byte) (int, error) {
	if l.text.Len() == 0 {
		close(l.reached)
		<-l.open
	}
	return l.text.Write(p)
}

func TestLinesGatherInOrderWhileABufferIsWritten(t *testing.T) {
	out := &gatedLog{reached: make(chan struct{}), open: make(chan struct{})}
	never := func(time.Duration, func()) func() bool { return func() bool { return true } }
	b := &Buffer{Out: out, Size: 8, AfterFunc: never}
	go func() { _, _ = b.Write([]byte("a full one\n")) }()
	<-out.reached
	_, _ = b.Write([]byte("b\n"))
	_, _ = b.Write([]byte("c\n"))
	close(out.open)
	b.Flush()
	if got := out.text.String(); got != "a full one\nb\nc\n" {
		t.Errorf("got %q", got)
	}
}
