package nginxconf

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const digits = "0123456789"

// ParseNumber reads a whole number without a sign.
func ParseNumber(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, strconv.IntSize-1)
	if err != nil {
		return 0, fmt.Errorf("invalid number %q", text)
	}
	return int(n), nil
}

var sizeShifts = map[string]int{"": 0, "k": 10, "m": 20, "g": 30}

// ParseSize reads bytes, such as "512", "8k" or "1G".
func ParseSize(text string) (int64, error) {
	unit := strings.TrimLeft(text, digits)
	shift, known := sizeShifts[strings.ToLower(unit)]
	n, err := strconv.ParseInt(strings.TrimSuffix(text, unit), 10, 64)
	if !known || err != nil || n > math.MaxInt64>>shift {
		return 0, fmt.Errorf("invalid size %q", text)
	}
	return n << shift, nil
}

type timeUnit struct {
	name   string
	length time.Duration
}

const day = 24 * time.Hour

// timeUnits is in the order that a time must give them.
var timeUnits = []timeUnit{
	{"y", 365 * day}, {"M", 30 * day}, {"w", 7 * day}, {"d", day},
	{"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond},
}

// maxDuration leaves room to add a time to the present.
const maxDuration = 200 * 365 * day

// ParseDuration reads a time such as "30", "500ms" or "1h 30m". A bare number is seconds.
func ParseDuration(text string) (time.Duration, error) {
	var total time.Duration
	for rest, allowed := text, timeUnits; ; {
		afterNumber := strings.TrimLeft(rest, digits)
		afterUnit := strings.TrimLeft(afterNumber, "yMwdhms")
		n, err := strconv.ParseInt(strings.TrimSuffix(rest, afterNumber), 10, 64)
		name := strings.TrimSuffix(afterNumber, afterUnit)
		if name == "" {
			name = "s"
		}
		at := slices.IndexFunc(allowed, func(u timeUnit) bool { return u.name == name })
		if err != nil || at < 0 || n > int64((maxDuration-total)/allowed[at].length) {
			return 0, fmt.Errorf("invalid time %q", text)
		}
		total += time.Duration(n) * allowed[at].length
		rest = strings.TrimLeft(afterUnit, " ")
		allowed = allowed[at+1:]
		if rest == "" {
			return total, nil
		}
	}
}
