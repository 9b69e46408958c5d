package queue

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"time"
)

const timeSize = 8

// SwapDirect implements [Store].
func (e *Embedded) SwapDirect(identity, from, to []byte, keep time.Duration) (swapped bool, err error) {
	err = e.write(func(tx *zoneTx) {
		old := tx.direct(identity)
		swapped = bytes.HasPrefix(old, from)
		if len(from) == 0 {
			swapped = old == nil && tx.identify(identity).Ticket == Ticket{}
		}
		if !swapped {
			return
		}
		tx.removeDirect(identity)
		if len(to) > 0 {
			expires := binary.BigEndian.AppendUint64(nil, uint64(tx.now+keep.Milliseconds()))
			tx.put(directAt(identity), slices.Concat(expires, to))
			tx.put(directExpiryAt(expires, identity), []byte{})
		}
	})
	if err != nil && swapped {
		return false, errors.Join(ErrInDoubt, err) // only the last fsync may have failed
	}
	return swapped, err
}

func directAt(identity []byte) []byte { return append(at(atDirect), identity...) }

func directExpiryAt(expires, identity []byte) []byte {
	return slices.Concat(at(atDirectExpiry), expires, identity)
}

// direct returns an identity's direct record, unless its time is up.
func (tx *zoneTx) direct(identity []byte) []byte {
	stored := tx.Get(directAt(identity))
	if len(stored) < timeSize || lastNumber(stored[:timeSize]) <= tx.now {
		return nil
	}
	return stored[timeSize:]
}

func (tx *zoneTx) removeDirect(identity []byte) {
	if stored := tx.Get(directAt(identity)); len(stored) >= timeSize {
		tx.remove(directExpiryAt(stored[:timeSize], identity), directAt(identity))
	}
}

// forgetDirect removes the record that an expiry is for, unless it has been written again meanwhile.
func (tx *zoneTx) forgetDirect(expiry []byte) {
	if identity := expiry[1+timeSize:]; tx.direct(identity) == nil {
		tx.removeDirect(identity)
	}
	tx.remove(expiry)
}
