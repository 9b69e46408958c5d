package spool

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/edge/edge/internal/base/headroom"
)

func TestALongBodyLeavesMemoryWhenThatIsShort(t *testing.T) {
	for name, c := range map[string]struct {
		held   int64
		dir    string
		inFile bool
	}{
		"at ease": {10, t.TempDir(), false}, "short": {60, t.TempDir(), true},
		"short, without a disk": {60, os.DevNull, false},
	} {
		gauge := headroom.New(func() headroom.Reading { return headroom.Reading{Allowed: 100, Held: c.held} })
		s := Store{Memory: 1 << 20, Dir: c.dir, Gauge: gauge}
		var sent []byte
		for i := range 10 {
			piece := bytes.Repeat([]byte{byte(i)}, 10_000)
			sent = append(sent, piece...)
			if _, err := s.Write(piece); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		got, _ := io.ReadAll(s.Reader())
		if !bytes.Equal(got, sent) || (s.buffered == nil) != c.inFile {
			t.Errorf("%s: got %d bytes, with %d in memory", name, len(got), len(s.buffered))
		}
		s.Release()
	}
}
