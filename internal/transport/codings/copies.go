package codings

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/edge/edge/internal/base/list"
	"github.com/edge/edge/internal/transport/httpmsg"
)

const (
	maxCopySource = 2 << 20  // a longer body is compressed for each response
	maxCopyBytes  = 32 << 20 // that are kept; as many again may be in the making, or held by slow clients
	copyOverhead  = 256
)

// Format is all that decides what a body is compressed to.
type Format struct {
	Coding        string
	Level, Window int
}

type copyKey struct {
	format Format
	body   httpmsg.BodyID
	length int64
}

// compressedCopy is a stored body in one format.
type compressedCopy struct {
	key  copyKey
	made sync.Once
	data []byte      // nil if it could not be made
	used atomic.Bool // since eviction last passed it
	link list.Link[compressedCopy]
}

// copyStore keeps the copies that are in use. Finding one takes no lock, and writes nothing.
type copyStore struct {
	capacity int
	byKey    *xsync.Map[copyKey, *compressedCopy]
	live     atomic.Int64 // bytes that the collector has not freed

	mu    sync.Mutex
	order list.List[compressedCopy]
	kept  int
}

var copies = newCopyStore(maxCopyBytes)

func newCopyStore(capacity int) *copyStore {
	return &copyStore{capacity: capacity, byKey: xsync.NewMap[copyKey, *compressedCopy]()}
}

// get returns the copy of key, which one of those who ask for it at once makes with compress.
// It returns nil if there is no room, or that fails.
func (s *copyStore) get(key copyKey, compress func(*bytes.Buffer) error) []byte {
	c, found := s.byKey.Load(key)
	if !found {
		c, _ = s.byKey.LoadOrStore(key, &compressedCopy{key: key})
	} else if !c.used.Load() {
		c.used.Store(true)
	}
	c.made.Do(func() { s.make(c, compress) })
	return c.data
}

func (s *copyStore) make(c *compressedCopy, compress func(*bytes.Buffer) error) {
	defer func() {
		s.live.Add(-c.key.length)
		if c.data == nil {
			s.byKey.Delete(c.key)
		}
	}()
	if s.live.Add(c.key.length) > 2*int64(s.capacity) {
		return
	}
	var out bytes.Buffer
	if compress(&out) != nil {
		return
	}
	c.data = append(make([]byte, 0, out.Len()+copyOverhead), out.Bytes()...)
	s.live.Add(int64(cap(c.data)))
	runtime.AddCleanup(&c.data[0], func(size int) { s.live.Add(-int64(size)) }, cap(c.data))
	s.keep(c)
}

// keep makes room by the clock algorithm: the oldest copy goes, unless it has been used since its last turn.
func (s *copyStore) keep(c *compressedCopy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept += cap(c.data)
	s.order.PushBack(&c.link, c)
	for spared := 0; s.kept > s.capacity; {
		oldest := s.order.PopFront()
		if spared < s.order.Len() && oldest.used.Swap(false) {
			s.order.PushBack(&oldest.link, oldest)
			spared++
			continue
		}
		s.kept -= cap(oldest.data)
		s.byKey.Delete(oldest.key)
	}
}
