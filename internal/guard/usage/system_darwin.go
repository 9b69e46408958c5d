package usage

import (
	"encoding/binary"
	"math"
	"runtime/metrics"
	"time"

	"golang.org/x/sys/unix"
)

// resident is what the Go runtime holds: the system's own figure needs cgo.
func resident() float64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return float64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

func runQueueWait() time.Duration { return 0 }

func physical() float64 {
	bytes, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return math.Inf(1)
	}
	return float64(bytes)
}

// Load returns the machine's load average of the last minute.
func Load() float64 {
	var load struct {
		Averages [4]uint32 // the last is padding
		Scale    int64
	}
	raw, _ := unix.SysctlRaw("vm.loadavg")
	if _, err := binary.Decode(raw, binary.NativeEndian, &load); err != nil {
		return 0
	}
	return float64(load.Averages[0]) / float64(load.Scale)
}
