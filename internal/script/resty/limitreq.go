package resty

import (
	"cmp"
	"encoding/binary"
	"math"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/shdict"
)

// The rate, burst and excess of resty.limit.req are in thousandths of a request.
func openLimitReq(h bind.Host, l *lua.LState) lua.LValue {
	return openLimiter(h, l, []parameter{{"rate", "set_rate", 1000, false}, {"burst", "set_burst", 1000, true}},
		map[string]func(limiter) int{"incoming": reqIncoming, "uncommit": reqUncommit})
}

// record is what resty.limit.req and resty.limit.rate keep for a key.
type record struct {
	amount float64 // the excess of requests, or the tokens that are left
	last   int64   // milliseconds
}

func (c limiter) updateRecord(change func(b *record, found bool) (store bool, err error)) (err error) {
	failure := c.dict.Update(c.key, 0, c.now, func(item shdict.Item) (_ shdict.Item, store bool) {
		var b record
		var stored [16]byte
		if item.Kind != shdict.Nil && len(item.Text) != len(stored) {
			err = errAbused
			return item, false
		}
		copy(stored[:], item.Text)
		b.amount = math.Float64frombits(binary.LittleEndian.Uint64(stored[:]))
		b.last = int64(binary.LittleEndian.Uint64(stored[8:]))
		store, err = change(&b, item.Kind != shdict.Nil)
		if !store {
			return item, false
		}
		binary.LittleEndian.PutUint64(stored[:], math.Float64bits(b.amount))
		binary.LittleEndian.PutUint64(stored[8:], uint64(b.last))
		return shdict.Item{Value: shdict.Value{Kind: shdict.String, Text: string(stored[:])}}, true
	})
	return cmp.Or(failure, err)
}

func reqIncoming(c limiter) int {
	// A worker that read the clock a moment before another may reach the dict after it.
	const longestOvertaking = 60_000
	rate := c.field("rate")
	burst := c.field("burst")
	commit := c.commits()
	excess := 0.0
	err := c.updateRecord(func(b *record, found bool) (bool, error) {
		elapsed := c.now.UnixMilli() - b.last
		if elapsed < 0 && elapsed > -longestOvertaking {
			elapsed = 0
		}
		if found {
			excess = max(b.amount-rate*math.Abs(float64(elapsed))/1000+1000, 0)
			if excess > burst {
				return false, errRejected
			}
		}
		b.amount = excess
		b.last += elapsed
		return commit, nil
	})
	return c.pushResult(err, lua.LNumber(excess/rate), lua.LNumber(excess/1000))
}

func reqUncommit(c limiter) int {
	return c.pushResult(c.updateRecord(func(b *record, found bool) (bool, error) {
		if !found {
			return false, shdict.ErrNotFound
		}
		b.amount = max(b.amount-1000, 0)
		return true, nil
	}), lua.LTrue)
}
