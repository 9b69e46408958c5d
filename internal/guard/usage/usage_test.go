package usage

import (
	"math"
	"os"
	"runtime"
	"testing"
	"testing/fstest"
	"time"
)

func TestQuota(t *testing.T) {
	const (
		v2 = "30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
		v1 = "37 36 0:33 /docker/c1 /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n" +
			"40 36 0:36 /docker/c1 /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
		v1Groups = "4:memory:/docker/c1\n2:cpu,cpuacct:/docker/c1\n"
	)
	type bounds struct{ cores, bytes float64 }
	none := math.Inf(1)
	for name, c := range map[string]struct {
		groups, mounts string
		files          map[string]string
		want           bounds
	}{
		"a container": {
			"0::/\n", v2, map[string]string{"cpu.max": "50000 100000\n", "memory.max": "1000\n"}, bounds{0.5, 1000},
		},
		"no bounds": {
			"0::/\n", v2, map[string]string{"cpu.max": "max 100000\n", "memory.max": "max\n"}, bounds{none, none},
		},
		"no control groups": {"", "", nil, bounds{none, none}},
		"a soft bound": {
			"0::/\n", v2, map[string]string{"memory.high": "800\n", "memory.max": "1000\n"}, bounds{none, 800},
		},
		"a tighter ancestor": {"0::/pod/edge\n", v2, map[string]string{
			"pod/cpu.max": "150000 100000\n", "pod/edge/cpu.max": "400000 100000\n", "pod/edge/memory.max": "1000\n",
			"other/memory.max": "1\n",
		}, bounds{1.5, 1000}},
		"version 1": {v1Groups, v1, map[string]string{
			"cpu,cpuacct/cpu.cfs_quota_us": "125000\n", "cpu,cpuacct/cpu.cfs_period_us": "50000\n",
			"memory/memory.limit_in_bytes": "1000\n",
		}, bounds{2.5, 1000}},
		"version 1 without a quota": {v1Groups, v1, map[string]string{
			"cpu,cpuacct/cpu.cfs_quota_us": "-1\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
		}, bounds{none, none}},
		"a group outside the mount": {
			"4:memory:/\n", v1, map[string]string{"memory/memory.limit_in_bytes": "1000\n"}, bounds{none, 1000},
		},
	} {
		root := t.TempDir()
		tree := fstest.MapFS{
			"proc/self": {Data: []byte("7"), Mode: os.ModeSymlink}, "proc/7/cgroup": {Data: []byte(c.groups)},
			"proc/7/mountinfo": {Data: []byte(c.mounts)},
		}
		for path, text := range c.files {
			tree["sys/fs/cgroup/"+path] = &fstest.MapFile{Data: []byte(text)}
		}
		if err := os.CopyFS(root, tree); err != nil {
			t.Fatal(err)
		}
		if got, err := readQuota(root); (bounds{got.cores, got.bytes}) != c.want || err != nil {
			t.Errorf("%s: got %v (%v), want %v", name, got, err, c.want)
		}
	}
}

func TestSharesRiseWithUse(t *testing.T) {
	start := CPUAt(time.Time{})
	memory := Memory()
	files, open := Files()

	held := make([]byte, 64<<20)
	for i := range held {
		held[i] = 1
	}
	file, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()

	if share := CPUAt(time.Time{}.Add(time.Minute)).Since(start); share <= 0 || share >= 1 {
		t.Errorf("a moment's work in a minute is %v of the CPU", share)
	}
	if share := Memory(); share <= memory || share >= 1 {
		t.Errorf("memory went from %v to %v", memory, share)
	}
	if share, now := Files(); share <= files || now != open+1 {
		t.Errorf("files went from %v (%d) to %v (%d)", files, open, share, now)
	}
	runtime.KeepAlive(held)
}
