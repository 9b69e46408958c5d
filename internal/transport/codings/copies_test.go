package codings

import (
	"bytes"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/edge/edge/internal/transport/httpmsg"
)

const testSize = 10 << 10

type countingStore struct {
	*copyStore
	made atomic.Int32
}

func (s *countingStore) ask(version int) []byte {
	key := copyKey{body: httpmsg.BodyID{CacheVersion: uint64(version)}, length: testSize}
	return s.get(key, func(out *bytes.Buffer) error {
		s.made.Add(1)
		out.Write(bytes.Repeat([]byte{byte(version)}, testSize))
		return nil
	})
}

func TestACrowdHasOneCopyMade(t *testing.T) {
	s := countingStore{copyStore: newCopyStore(maxCopyBytes)}
	var crowd sync.WaitGroup
	for range 50 {
		crowd.Go(func() {
			if got := s.ask(7); len(got) != testSize || got[0] != 7 {
				t.Errorf("got %d bytes", len(got))
			}
		})
	}
	crowd.Wait()
	if made := s.made.Load(); made != 1 {
		t.Errorf("%d copies were made", made)
	}
}

func TestAScanDoesNotEvictACopyInUse(t *testing.T) {
	s := countingStore{copyStore: newCopyStore(40 * testSize)}
	for version := 2; version < 70; version++ {
		s.ask(1)
		s.ask(version)
	}
	if made := s.made.Load(); made != 69 || s.kept > s.capacity {
		t.Errorf("%d copies were made, and %d bytes are kept", made, s.kept)
	}
}

func TestCopiesThatClientsHoldAreBoundedToo(t *testing.T) {
	s := countingStore{copyStore: newCopyStore(10 * testSize)}
	var held [][]byte
	for version := range 100 {
		if data := s.ask(version); data != nil {
			held = append(held, data)
		}
		runtime.GC()
	}
	if len(held) < 10 || len(held) > 20 {
		t.Errorf("%d copies are held", len(held))
	}
}

func TestACopyThatFailedIsMadeAgain(t *testing.T) {
	s := countingStore{copyStore: newCopyStore(maxCopyBytes)}
	key := copyKey{body: httpmsg.BodyID{CacheVersion: 1}, length: testSize}
	half := s.get(key, func(out *bytes.Buffer) error {
		out.WriteString("half")
		return errors.New("the disk has failed")
	})
	if whole := s.ask(1); half != nil || len(whole) != testSize {
		t.Errorf("got %q, and then %d bytes", half, len(whole))
	}
}
