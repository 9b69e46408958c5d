package logfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestABurstLosesNoLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &File{Path: filepath.Join(t.TempDir(), "log"), Opener: func(path string, flag int) (*os.File, error) {
			return os.OpenFile(path, flag, 0o600)
		}}
		var want strings.Builder
		write := func(lines int) {
			for i := range lines {
				_, _ = fmt.Fprintln(f, "line", i)
				fmt.Fprintln(&want, "line", i)
			}
		}
		check := func(when string, err error) {
			t.Helper()
			if got, _ := os.ReadFile(f.Path); err != nil || string(got) != want.String() {
				t.Fatalf("%s, the log has %d of %d bytes; %v", when, len(got), want.Len(), err)
			}
		}
		check("at first", f.Open())
		write(burstLines)
		check("before a burst", nil)
		write(20_000)
		time.Sleep(burstDelay)
		synctest.Wait()
		check("just after a burst", nil)
		write(1)
		check("once reopened", f.Open())
		write(1)
		check("once closed", f.Close())
	})
}

// stuckLog takes nothing until it is freed.
type stuckLog struct {
	freed chan struct{}
	text  bytes.Buffer
}

func (l *stuckLog) Write(p []byte) (int, error) {
	<-l.freed
	return l.text.Write(p)
}

func TestABlockedLogDropsWhatDoesNotFitAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &stuckLog{freed: make(chan struct{})}
		q := NewStream("pipe", out)
		q.ReportTo(func(message string) { fmt.Fprintln(q, message) })
		line := strings.Repeat("x", 1023) + "\n"
		const fitting, extra = 1 + maxBacklog/1024, 100
		began := time.Now()
		lostBefore := Lost()
		for range fitting + extra {
			fmt.Fprint(q, line)
		}
		if took := time.Since(began); took != maxWait || Lost()-lostBefore != extra {
			t.Errorf("the writer waited %v, and %d lines are lost", took, Lost()-lostBefore)
		}
		close(out.freed)
		q.Flush()
		report, found := strings.CutPrefix(out.text.String(), strings.Repeat(line, fitting))
		if !found || report != "100 lines were dropped, because the log pipe was blocked or failed\n" {
			t.Errorf("got %d bytes, then %.100q", out.text.Len(), report)
		}
	})
}

func TestTheEndOfABlockedLogCountsItsLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &stuckLog{freed: make(chan struct{})}
		defer close(out.freed)
		var report string
		q := NewStream("pipe", out)
		q.ReportTo(func(message string) { report = message })
		began := time.Now()
		fmt.Fprint(q, "one\ntwo\n")
		q.WriteLines([]byte("compressed"), 5)
		q.End(io.Discard)
		if took := time.Since(began); took > closeSilence+maxWait || !strings.HasPrefix(report, "7 lines") {
			t.Errorf("after %v: %q", took, report)
		}
	})
}

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }

func TestWritersThatOutrunAHealthyLogLoseNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		written := 0
		q := newQueue("file", writerFunc(func(p []byte) error {
			time.Sleep(time.Millisecond)
			written += len(p)
			return nil
		}), filePiece)
		const writers, lines = 8, 1000
		line := make([]byte, 4096)
		var all sync.WaitGroup
		for range writers {
			all.Go(func() {
				for range lines {
					q.WriteLines(line, 1)
				}
			})
		}
		all.Wait()
		q.End(io.Discard)
		if written != writers*lines*len(line) {
			t.Errorf("%d lines were written", written/len(line))
		}
	})
}

func TestAFullDiskIsReportedOnceAndThenItsLosses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failure error = syscall.ENOSPC
		var reports []string
		q := NewStream("file", writerFunc(func([]byte) error { return failure }))
		q.ReportTo(func(message string) { reports = append(reports, message) })
		for range 3 {
			fmt.Fprintln(q, "lost")
		}
		failure = nil
		fmt.Fprintln(q, "kept")
		if len(reports) != 2 || !strings.Contains(reports[0], "no space") || !strings.HasPrefix(reports[1], "3 lines") {
			t.Errorf("got %q", reports)
		}
	})
}
