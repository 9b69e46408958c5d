package usage

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func resident() float64 {
	pages := numbers("/proc/self", "statm") // in all, resident, and resident from files
	if len(pages) < 3 {
		return 0
	}
	return (pages[1] - pages[2]) * float64(os.Getpagesize())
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
