package spool

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edge/edge/internal/base/disk"
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestPipeLosesAndReordersNothing(t *testing.T) {
	data := randomBytes(2 << 20)
	dir := t.TempDir()
	for name, pipe := range map[string]func() *Pipe{
		"no file":    func() *Pipe { return NewPipe(dir, 0) },
		"small file": func() *Pipe { return NewPipe(dir, 200<<10) },
		"large file": func() *Pipe { return NewPipe(dir, 1<<30) },
		"bad disk":   func() *Pipe { return NewPipe(os.DevNull+"/none", 1<<30) },
	} {
		synctest.Test(t, func(t *testing.T) {
			p := pipe()
			defer p.Close()
			go func() {
				random := rand.New(rand.NewPCG(1, 2))
				for rest := data; len(rest) > 0; time.Sleep(time.Duration(random.IntN(4))) {
					n, _ := p.Write(rest[:min(len(rest), random.IntN(64<<10))])
					rest = rest[n:]
				}
				p.End(io.EOF)
			}()
			var got bytes.Buffer
			for random := rand.New(rand.NewPCG(3, 4)); ; time.Sleep(time.Duration(random.IntN(5))) {
				if _, err := io.CopyN(&got, p, random.Int64N(60<<10)); err != nil {
					break
				}
			}
			if !bytes.Equal(got.Bytes(), data) {
				t.Errorf("%s: got %d bytes, which differ", name, got.Len())
			}
		})
	}
}

func TestStoreSpillsAndLeavesNoFile(t *testing.T) {
	data := randomBytes(100)
	store := Store{Memory: 50, Dir: t.TempDir()}
	defer store.Release()
	for _, piece := range [][]byte{data[:40], data[40:60], data[60:]} {
		if _, err := store.Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	got, err := io.ReadAll(store.Reader())
	if files, _ := os.ReadDir(store.Dir); err != nil || !bytes.Equal(got, data) || store.file == nil || len(files) > 0 {
		t.Errorf("got %d bytes, %v, files %v", len(got), err, files)
	}
}

func TestAWriteThatWasGivenUpDoesNotCutTheResponseShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := randomBytes(3 * pipeMemory)
		p := NewPipe(t.TempDir(), 1<<30)
		defer p.Close()
		_, _ = p.Write(data[:pipeMemory])
		_, _ = p.Write(data[pipeMemory:])
		p.End(io.EOF)
		const stall = 3 * disk.Brief
		defer time.Sleep(stall)
		_ = disk.Do(p.file.OS.Name(), disk.Brief, func() error {
			time.Sleep(stall)
			return nil
		})
		if got, err := io.ReadAll(p); err != nil || !bytes.Equal(got, data) {
			t.Errorf("got %d of %d bytes: %v", len(got), len(data), err)
		}
	})
}
