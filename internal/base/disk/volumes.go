package disk

import (
	"os"
	"strings"
	"sync"
)

var (
	volumesLock sync.RWMutex
	volumes     = map[string]*volume{"": newVolume("")} // by path, without a final slash
)

// Separate makes a volume of a path and all below it: if that hangs, other paths do not wait.
func Separate(path string) {
	path = strings.TrimRight(path, "/")
	volumesLock.Lock()
	defer volumesLock.Unlock()
	if volumes[path] == nil {
		volumes[path] = newVolume(path)
	}
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// SeparateMounts makes a volume of each mount, and of the directory for temporary files.
func SeparateMounts() {
	Separate(os.TempDir())
	table, _ := os.ReadFile("/proc/self/mounts") // only Linux has it
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 1 {
			Separate(strings.Clone(mountEscapes.Replace(fields[1])))
		}
	}
}

func volumeOf(path string) *volume {
	volumesLock.RLock()
	defer volumesLock.RUnlock()
	for volumes[path] == nil {
		path = path[:max(strings.LastIndexByte(path, '/'), 0)]
	}
	return volumes[path]
}
