// Package usage measures what edge's own process uses, as a share of what it is allowed: [CPU], [Memory] and
// [Files]. The allowance is the container's (cgroup.go), or else the machine's. limit_resource and the conditions
// of switches go by these. A figure that the system does not give reads as 0.
//
// A [MemoryWatch] follows the allowance of memory, which rlimits bound too, and tells the garbage collector.
package usage

import (
	"errors"
	"math"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// CPU is the processor time that the process had used at some moment.
type CPU struct {
	at   time.Time
	used time.Duration
}

// CPUAt reads the processor time, and takes the caller's word that it is now.
func CPUAt(now time.Time) CPU {
	var self syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &self) // fails only for bad arguments
	return CPU{now, time.Duration(self.Utime.Nano() + self.Stime.Nano())}
}

// Since returns the share of the allowance that was used between two readings.
func (c CPU) Since(earlier CPU) float64 {
	elapsed := c.at.Sub(earlier.at)
	if elapsed <= 0 {
		return 0
	}
	return min(float64(c.used-earlier.used)/float64(elapsed)/min(currentQuota().cores, threads()), 1)
}

// threads is how many can run at once.
func threads() float64 { return float64(min(runtime.NumCPU(), runtime.GOMAXPROCS(0))) }

// Demand is CPU, with the time that threads were ready and had to wait for a core.
// Beside a busy neighbour, a process can be saturated and yet far from its allowance.
type Demand struct {
	CPU
	waited time.Duration
}

// DemandAt is like CPUAt, but reads a file for each thread.
func DemandAt(now time.Time) Demand { return Demand{CPUAt(now), runQueueWait()} }

// BusySince returns the share of the time between two readings in which the process ran or wanted to.
func (d Demand) BusySince(earlier Demand) float64 {
	wanted := d.used - earlier.used + max(d.waited-earlier.waited, 0)
	return min(float64(wanted)/float64(max(d.at.Sub(earlier.at), 1))/threads(), 1)
}

// Files returns the share of descriptors in use, and their number, which is also what counting them costs.
func Files() (share float64, open int) {
	open, limit := OpenFiles()
	return float64(open) / float64(limit), open
}

// OpenFiles counts the descriptors in use, and returns their limit.
func OpenFiles() (open, limit int) {
	limit = int(min(rlimit(syscall.RLIMIT_NOFILE), math.MaxInt32))
	dir, err := os.Open("/dev/fd")
	if errors.Is(err, syscall.EMFILE) {
		return limit, limit
	} else if err != nil {
		return 0, limit
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(0)
	return len(names), limit
}

// quotaTTL is how long a quota is taken to hold. A container can be resized while it runs.
const quotaTTL = 5 * time.Second

var cachedQuota struct {
	sync.Mutex
	quota quota
	read  time.Time
}

func currentQuota() quota {
	cachedQuota.Lock()
	defer cachedQuota.Unlock()
	if time.Since(cachedQuota.read).Abs() > quotaTTL {
		// Reading fails when the descriptors run out, and the last quota is then the best guess.
		if q, err := readQuota("/"); err == nil || cachedQuota.read.IsZero() {
			cachedQuota.quota = q
		}
		cachedQuota.read = time.Now()
	}
	return cachedQuota.quota
}
