package disk

import (
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// busyCalls in one second make a volume busy for the rest of it.
const busyCalls = 256

// localKinds are Linux's numbers for ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs.
var localKinds = []uint32{0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630}

var maxDirect = int64(max(4, runtime.GOMAXPROCS(0)))

// traffic is what decides whether a volume's reads are made directly.
type traffic struct {
	second, calls atomic.Int64 // a Unix time, and the calls that have been answered in it
	busyIn        atomic.Int64 // the second in which it was last found busy and local
	direct        atomic.Int64 // calls in progress
}

// Read is [Call] for what the kernel mostly has in memory, where a trip to another goroutine would cost more than the
// call. On a busy local disk on which nothing hangs, a few at a time are made directly. Only those few wait for as long
// as the disk does.
func Read[T any](path string, patience time.Duration, f func() (T, error), late func(T)) (T, error) {
	if v := volumeOf(path); v.beginDirect() {
		defer v.direct.Add(-1)
		return f()
	}
	return Call(path, patience, f, late)
}

func (v *volume) beginDirect() bool {
	if v.busyIn.Load() != time.Now().Unix() || v.overdue.Load() > 0 {
		return false
	}
	if v.direct.Add(1) > maxDirect {
		v.direct.Add(-1)
		return false
	}
	return true
}

// countAnswer may itself hang, and so is part of a job.
func (v *volume) countAnswer() {
	now := time.Now().Unix()
	if v.second.Swap(now) != now {
		v.calls.Store(0)
	}
	if v.calls.Add(1) != busyCalls {
		return
	}
	var info syscall.Statfs_t
	if syscall.Statfs(v.path+"/", &info) == nil && slices.Contains(localKinds, uint32(info.Type)) {
		v.busyIn.Store(now)
	}
}
