package logfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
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
		time.Sleep(burstFlushDelay)
		synctest.Wait()
		check("just after a burst", nil)
		write(1)
		check("once reopened", f.Open())
		write(1)
		check("once closed", f.Close())
	})
}
