package usage

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// quota is what control groups allow; infinite where they set no bound.
type quota struct {
	cores, bytes float64
	memoryGroups []memoryGroup
}

// memoryGroup is a group that has a bound on its memory.
type memoryGroup struct {
	dir   string
	bytes float64
}

// readQuota returns the tightest bounds on the process's groups and their ancestors,
// in both versions of cgroups, which a system may mix. root is where "/" is.
func readQuota(root string) (quota, error) {
	q := quota{cores: math.Inf(1), bytes: math.Inf(1)}
	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return q, err
	}
	self, err := proc.Self()
	if err != nil {
		return q, err
	}
	groups, groupsErr := self.Cgroups()
	mounts, mountsErr := self.MountInfo()
	for _, group := range groups {
		for _, mount := range mounts {
			if !mountsGroup(mount, group) {
				continue
			}
			// A container may be told its group's full path, and yet have that group as the top of its mount.
			dir, err := filepath.Rel(mount.Root, group.Path)
			if err != nil || !filepath.IsLocal(dir) {
				dir = "."
			}
			top := filepath.Join(root, mount.MountPoint)
			for q.tighten(top); dir != "."; dir = filepath.Dir(dir) {
				q.tighten(filepath.Join(top, dir))
			}
		}
	}
	return q, errors.Join(groupsErr, mountsErr)
}

func mountsGroup(mount *procfs.MountInfo, group procfs.Cgroup) bool {
	if group.HierarchyID == 0 {
		return mount.FSType == "cgroup2"
	}
	return mount.FSType == "cgroup" && slices.ContainsFunc(group.Controllers, func(name string) bool {
		_, mounted := mount.SuperOptions[name]
		return mounted
	})
}

func (q *quota) tighten(dir string) {
	for _, files := range [][]string{{"cpu.max"}, {"cpu.cfs_quota_us", "cpu.cfs_period_us"}} {
		if n := numbers(dir, files...); len(n) == 2 {
			q.cores = min(q.cores, n[0]/n[1])
		}
	}
	const unbounded = 1 << 62 // version 1 has no word for it
	bounds := numbers(dir, "memory.max", "memory.high", "memory.limit_in_bytes")
	if len(bounds) > 0 && slices.Min(bounds) < unbounded {
		q.bytes = min(q.bytes, slices.Min(bounds))
		q.memoryGroups = append(q.memoryGroups, memoryGroup{dir, slices.Min(bounds)})
	}
}

// groupMemory is the state of the group that has the least memory left.
type groupMemory struct {
	// unused leaves out what other processes and files in memory take, but not what the system can take back.
	unused        float64
	sockets       float64 // the kernel's buffers for them
	countsSockets bool    // only version 2 does
}

func (q quota) tightestGroup() groupMemory {
	tightest := groupMemory{unused: math.Inf(1)}
	for _, group := range q.memoryGroups {
		stat := namedNumbers(filepath.Join(group.dir, "memory.stat"))
		sockets, countsSockets := stat["sock"]
		used := stat["anon"] + stat["shmem"] + sockets + stat["slab_unreclaimable"]
		if resident, isVersion1 := stat["total_rss"]; isVersion1 {
			used = resident + stat["total_shmem"]
		}
		if unused := group.bytes - used; unused < tightest.unused {
			tightest = groupMemory{unused, sockets, countsSockets}
		}
	}
	return tightest
}

// namedNumbers reads lines that start with a name and a number.
func namedNumbers(path string) map[string]float64 {
	text, _ := os.ReadFile(path)
	found := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			found[strings.TrimSuffix(fields[0], ":")], _ = strconv.ParseFloat(fields[1], 64)
		}
	}
	return found
}

// numbers returns the positive numbers in those of the files that exist. "max" and -1 mean no bound.
func numbers(dir string, files ...string) (found []float64) {
	for _, name := range files {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		for field := range strings.FieldsSeq(string(text)) {
			if n, err := strconv.ParseFloat(field, 64); err == nil && n > 0 {
				found = append(found, n)
			}
		}
	}
	return found
}
