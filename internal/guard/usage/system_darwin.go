package usage

import (
	"encoding/binary"
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// currentFootprint is what the Go runtime holds: the system's own figures need cgo.
func currentFootprint() footprint { return footprint{resident: float64(newHeapReader().read().held)} }

func available() float64 { return math.Inf(1) }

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
