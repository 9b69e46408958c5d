package usage

import (
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func currentFootprint() footprint {
	kilobytes := namedNumbers("/proc/self/status")
	return footprint{
		resident: 1024 * kilobytes["RssAnon"], data: 1024 * kilobytes["VmData"], size: 1024 * kilobytes["VmSize"],
	}
}

// available is what the machine could still give, its file cache included.
func available() float64 {
	if kilobytes, ok := namedNumbers("/proc/meminfo")["MemAvailable"]; ok {
		return 1024 * kilobytes
	}
	return math.Inf(1)
}

func runQueueWait() (sum time.Duration) {
	tasks, _ := os.ReadDir("/proc/self/task")
	for _, task := range tasks {
		if n := numbers("/proc/self/task", task.Name()+"/schedstat"); len(n) == 3 { // ran, waited, turns
			sum += time.Duration(n[1])
		}
	}
	return sum
}

func system() (info unix.Sysinfo_t) {
	_ = unix.Sysinfo(&info) // fails only for bad arguments
	return info
}

func physical() float64 {
	info := system()
	return float64(info.Totalram) * float64(info.Unit)
}

// Load returns the machine's load average of the last minute.
func Load() float64 { return float64(system().Loads[0]) / (1 << unix.SI_LOAD_SHIFT) }
