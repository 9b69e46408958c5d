package edge

import (
	"sync/atomic"
	"time"
)

// clockText is the time in one format, which is worked out once a second.
type clockText struct {
	last atomic.Pointer[formattedSecond]
}

type formattedSecond struct {
	second int64
	text   []byte
}

// at returns text that must not be changed.
func (c *clockText) at(now time.Time, format func([]byte, time.Time) []byte) []byte {
	last := c.last.Load()
	if last == nil || last.second != now.Unix() {
		text := format(nil, now)
		last = &formattedSecond{now.Unix(), text[:len(text):len(text)]}
		c.last.Store(last)
	}
	return last.text
}

// clockTexts are the formats that most requests need.
type clockTexts struct{ date, local, iso8601 clockText }

func appendTimeLocal(dst []byte, t time.Time) []byte {
	return t.AppendFormat(dst, "02/Jan/2006:15:04:05 -0700")
}

func appendISO8601(dst []byte, t time.Time) []byte {
	return t.AppendFormat(dst, "2006-01-02T15:04:05-07:00")
}
