package disk

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/list"
)

// The bounds on calls in progress, and so on threads.
const (
	perFile   = 8
	perVolume = 64
	// Once the process has inAll, a volume may have only reserved. So healthy ones go on, however many others hang.
	inAll    = 256
	reserved = 2
)

// A volume on which silentFiles have hung, with no answer since, takes only one call in each probeInterval.
const (
	silentFiles   = 4
	probeInterval = 250 * time.Millisecond
)

var allRunning, allOverdue atomic.Int64

// job is one call. It waits in its file's line, then in its volume's, and then runs.
type job struct {
	task interface {
		run()
		discard()
	}
	done chan struct{}
	file *fileCalls
	link list.Link[job]

	finished, overdue bool
}

// fileCalls is the calls for one path, while there are any.
type fileCalls struct {
	path     string
	admitted int // they run, or are in the volume's line
	overdue  int
	line     list.List[job]
}

// volume is a part of the file system that may hang by itself.
type volume struct {
	path string
	traffic

	mu      sync.Mutex
	files   map[string]*fileCalls
	line    list.List[job]
	running int
	overdue atomic.Int64
	silent  int // files that have hung since a call last returned
	probed  time.Time
	closer
}

func newVolume(path string) *volume { return &volume{path: path, files: map[string]*fileCalls{}} }

// submit reports false where there is no point in waiting.
func (v *volume) submit(j *job, path string, patience time.Duration) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	f := v.files[path]
	if patience < Long && (f != nil && f.overdue > 0 || int(v.overdue.Load()) >= v.limit() || !v.mayTry()) {
		return false
	}
	if f == nil {
		f = &fileCalls{path: path}
		v.files[path] = f
	}
	j.file = f
	f.line.PushBack(&j.link, j)
	v.advance(f)
	return true
}

func (v *volume) limit() int {
	if allRunning.Load() >= inAll {
		return reserved
	}
	return perVolume
}

func (v *volume) mayTry() bool {
	if v.silent < silentFiles {
		return true
	}
	if time.Since(v.probed) < probeInterval {
		return false
	}
	v.probed = time.Now()
	return true
}

// advance moves the lines on, after a change to f.
func (v *volume) advance(f *fileCalls) {
	if j := f.line.Front(); j != nil && f.admitted < perFile {
		f.admitted++
		v.line.PushBack(&j.link, j)
	}
	if f.admitted == 0 {
		delete(v.files, f.path)
	}
	for v.line.Len() > 0 && v.running < v.limit() {
		j := v.line.Front()
		j.link.Remove()
		v.running++
		allRunning.Add(1)
		go v.run(j)
	}
}

func (v *volume) run(j *job) {
	j.task.run()
	v.countAnswer()
	v.mu.Lock()
	defer v.mu.Unlock()
	j.finished = true
	if j.overdue {
		// This may hang too, and what it undoes must not be overtaken. So the job counts until then.
		v.mu.Unlock()
		j.task.discard()
		v.mu.Lock()
		j.file.overdue--
		v.overdue.Add(-1)
		allOverdue.Add(-1)
	}
	close(j.done)
	v.silent = 0
	v.running--
	allRunning.Add(-1)
	j.file.admitted--
	v.advance(j.file)
}

// abandon reports false if the job has just finished.
func (v *volume) abandon(j *job) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	f := j.file
	switch {
	case j.finished:
		return false
	case j.link.List() == &f.line:
		j.link.Remove()
	case j.link.List() == &v.line:
		j.link.Remove()
		f.admitted--
		v.advance(f)
	default:
		if f.overdue == 0 {
			v.silent++
		}
		j.overdue = true
		f.overdue++
		v.overdue.Add(1)
		allOverdue.Add(1)
	}
	return true
}
