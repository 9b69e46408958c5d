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

// reqState is what resty.limit.req keeps for a key.
type reqState struct {
	excess float64
	last   int64 // milliseconds
}

func (c limiter) updateReqState(change func(b *reqState, found bool) (store bool, err error)) (err error) {
	failure := c.dict.Update(c.key, 0, c.now, func(item shdict.Item) (_ shdict.Item, store bool) {
		var b reqState
		var record [16]byte
		if item.Kind != shdict.Nil && len(item.Text) != len(record) {
			err = errAbused
			return item, false
		}
		copy(record[:], item.Text)
		b.excess = math.Float64frombits(binary.LittleEndian.Uint64(record[:]))
		b.last = int64(binary.LittleEndian.Uint64(record[8:]))
		store, err = change(&b, item.Kind != shdict.Nil)
		if !store {
			return item, false
		}
		binary.LittleEndian.PutUint64(record[:], math.Float64bits(b.excess))
		binary.LittleEndian.PutUint64(record[8:], uint64(b.last))
		return shdict.Item{Value: shdict.Value{Kind: shdict.String, Text: string(record[:])}}, true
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
	err := c.updateReqState(func(b *reqState, found bool) (bool, error) {
		elapsed := c.now.UnixMilli() - b.last
		if elapsed < 0 && elapsed > -longestOvertaking {
			elapsed = 0
		}
		if found {
			excess = max(b.excess-rate*math.Abs(float64(elapsed))/1000+1000, 0)
			if excess > burst {
				return false, errRejected
			}
		}
		b.excess = excess
		b.last += elapsed
		return commit, nil
	})
	return c.pushResult(err, lua.LNumber(excess/rate), lua.LNumber(excess/1000))
}

func reqUncommit(c limiter) int {
	return c.pushResult(c.updateReqState(func(b *reqState, found bool) (bool, error) {
		if !found {
			return false, shdict.ErrNotFound
		}
		b.excess = max(b.excess-1000, 0)
		return true, nil
	}), lua.LTrue)
}
