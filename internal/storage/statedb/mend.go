package statedb

import (
	"encoding/binary"
	"errors"
	"os"
)

// bbolt's pages, in the machine's byte order. A page starts with its number (8), kind (2), count of elements (2) and
// of further pages (4). A branch's element is the key's distance from it (4) and length (4), and the child's number
// (8). A leaf's is flags, the key's distance and length, and the value's length (4 each).
const (
	pageHeaderSize = 16
	elementSize    = 16
	branchPage     = 1
	leafPage       = 2
	maxTreeDepth   = 32
)

var native = binary.NativeEndian

// Mend makes a table usable again around pages of records that have been destroyed, and counts them. bbolt can neither
// read nor delete such records, nor the last ones of the page beside them.
//
// A page is replaced only if mayLose allows it for the keys from first up to next. It then holds just its first key,
// with an empty value.
func (s *Store) Mend(table string, mayLose func(first, next []byte) bool) (mended int, err error) {
	s.mu.Lock()
	db := s.db
	s.mu.Unlock()
	if db == nil {
		return 0, errClosed
	}
	err = s.Apply(table, func(t Table) error { // so that no commit moves the pages meanwhile
		m := mender{file: db.file, pageSize: int64(db.pageSize), mayLose: mayLose}
		if root := uint64(t.records.Root()); root != 0 {
			m.visit(root, nil, 0)
		}
		mended = m.mended
		return nil
	})
	return mended, err
}

type mender struct {
	file     *os.File
	pageSize int64
	mayLose  func(first, next []byte) bool
	mended   int
}

type pageHeader struct {
	kind, count uint16
	further     uint32
}

// header gives ErrDamaged only for a page that can be read, since a failing read may pass.
func (m *mender) header(id uint64) (pageHeader, error) {
	raw := make([]byte, pageHeaderSize)
	if _, err := m.file.ReadAt(raw, int64(id)*m.pageSize); err != nil {
		return pageHeader{}, err
	}
	h := pageHeader{native.Uint16(raw[8:]), native.Uint16(raw[10:]), native.Uint32(raw[12:])}
	if native.Uint64(raw) != id || h.kind != branchPage && h.kind != leafPage {
		return pageHeader{}, ErrDamaged
	}
	return h, nil
}

type child struct {
	first []byte
	id    uint64
}

// children returns nil for all but a sound branch.
func (m *mender) children(id uint64) (all []child) {
	const maxFurther = 1024
	h, err := m.header(id)
	if err != nil || h.kind != branchPage || h.further > maxFurther {
		return nil
	}
	page := make([]byte, int64(h.further+1)*m.pageSize)
	if _, err := m.file.ReadAt(page, int64(id)*m.pageSize); err != nil {
		return nil
	}
	for i := range int(h.count) {
		element := page[min(pageHeaderSize+i*elementSize, len(page)):]
		if len(element) < elementSize {
			return nil
		}
		start := int(native.Uint32(element))
		end := start + int(native.Uint32(element[4:]))
		if end <= start || end > len(element) {
			return nil
		}
		all = append(all, child{element[start:end], native.Uint64(element[8:])})
	}
	return all
}

// visit mends the leaves below a page, whose keys sort before next.
func (m *mender) visit(id uint64, next []byte, depth int) {
	children := m.children(id)
	damaged := map[int][]byte{} // the key after each such child
	areLeaves := false
	for i, c := range children {
		after := next
		if i+1 < len(children) {
			after = children[i+1].first
		}
		switch h, err := m.header(c.id); {
		case errors.Is(err, ErrDamaged):
			damaged[i] = after
		case h.kind == leafPage:
			areLeaves = true
		case h.kind == branchPage && depth < maxTreeDepth:
			m.visit(c.id, after, depth+1)
		}
	}
	for i, after := range damaged {
		if areLeaves && after != nil && m.mayLose(children[i].first, after) && m.replace(children[i]) {
			m.mended++
		}
	}
}

// replace writes a leaf with one record. The commit that follows makes it durable.
func (m *mender) replace(c child) bool {
	page := native.AppendUint64(nil, c.id)
	page = native.AppendUint32(native.AppendUint16(native.AppendUint16(page, leafPage), 1), 0)
	for _, field := range []uint32{0, elementSize, uint32(len(c.first)), 0} {
		page = native.AppendUint32(page, field)
	}
	page = append(page, c.first...)
	if int64(len(page)) > m.pageSize {
		return false
	}
	_, err := m.file.WriteAt(page, int64(c.id)*m.pageSize)
	return err == nil
}
