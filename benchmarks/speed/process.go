package main

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"github.com/edge/edge/benchmarks/internal/process"
)

func pinned(ctx context.Context, cores string, args ...string) *exec.Cmd {
	return process.Command(ctx, "taskset", append([]string{"-c", cores}, args...)...)
}

// start runs binary in a new directory under dir.
func start(ctx context.Context, binary, dir, config, cores string, extras map[string]string) (*process.Server, error) {
	files := map[string]string{
		"nginx.conf": config, "lualib/firewall.lua": firewall,
		"html/page.html": page, "html/busy.html": busy,
	}
	maps.Copy(files, extras)
	return process.Start(dir, files, func(prefix string) *exec.Cmd {
		return pinned(ctx, cores, binary, "-p", prefix, "-c", "nginx.conf", "-e", "error.log")
	})
}

func startRedis(ctx context.Context, dir string) (*process.Server, error) {
	files := map[string]string{"redis.conf": "bind 127.0.0.1\nport @PORT@\nsave \"\"\n"}
	return process.Start(dir, files, func(prefix string) *exec.Cmd {
		return pinned(ctx, loadCore, "redis-server", filepath.Join(prefix, "redis.conf"), "--dir", prefix)
	})
}

// startPHP serves a small page on its port, and on the socket php.sock in dir.
func startPHP(ctx context.Context, dir string) (*process.Server, error) {
	const pool = "pm = static\npm.max_children = 4\nlisten.mode = 0666\nlisten.backlog = 1024\n"
	const script = `<?php echo str_repeat("busy", 512);`
	if err := os.WriteFile(filepath.Join(dir, "index.php"), []byte(script), 0o644); err != nil {
		return nil, err
	}
	files := map[string]string{"fpm.conf": "[global]\nerror_log = fpm.log\n[unix]\nlisten = " + dir + "/php.sock\n" + pool +
		"[tcp]\nlisten = 127.0.0.1:@PORT@\n" + pool}
	return process.Start(dir, files, func(prefix string) *exec.Cmd {
		return pinned(ctx, loadCore, *phpFPM, "-F", "-R", "-p", prefix, "-y", filepath.Join(prefix, "fpm.conf"))
	})
}

// usage is what a server and its workers have used.
type usage struct {
	cpu    time.Duration
	memory int64 // proportional set size, so that shared pages count once
}

func usageOf(s *process.Server) (total usage, err error) {
	pid := s.Command.Process.Pid
	all, err := procfs.AllProcs()
	if err != nil {
		return total, err
	}
	for _, p := range all {
		stat, err := p.Stat()
		if err != nil || stat.PID != pid && stat.PPID != pid {
			continue
		}
		memory, err := p.ProcSMapsRollup()
		if err != nil {
			return total, err
		}
		threads, err := procfs.AllThreads(stat.PID)
		if err != nil {
			return total, err
		}
		for _, thread := range threads { // the process's own figure is in hundredths of a second
			if used, err := thread.Schedstat(); err == nil {
				total.cpu += time.Duration(used.RunningNanoseconds)
			}
		}
		total.memory += int64(memory.Pss)
	}
	return total, nil
}
