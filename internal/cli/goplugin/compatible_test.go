package goplugin

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestMismatchesAreNamed(t *testing.T) {
	const (
		host   = "mod\tedge\tv1.0.0\th1:x\ndep\tlib\tv0.3.0\th1:y\nbuild\tCGO_ENABLED=1\n"
		plugin = "mod\tkit\t(devel)\t\ndep\tedge\tv1.0.0\th1:x\ndep\tlib\tv0.3.0\th1:y\ndep\tother\tv9.0.0\th1:z\n" +
			"build\t-buildmode=plugin\n"
	)
	parse := func(text, goVersion string) *debug.BuildInfo {
		info, err := debug.ParseBuildInfo(text)
		if err != nil {
			t.Fatal(err)
		}
		info.GoVersion = goVersion
		return info
	}
	if err := compatible(parse(host, "go1.26.1"), parse(plugin, "go1.26.1")); err != nil {
		t.Error(err)
	}
	for _, c := range []struct{ host, plugin, goVersion, message string }{
		{host, plugin, "go1.26.2", "Go is go1.26.2 in it and go1.26.1 in edge; build both"},
		{host, strings.Replace(plugin, "v1.0.0", "v1.1.0", 1), "go1.26.1", "edge is v1.1.0 in it and v1.0.0 in edge"},
		{host, strings.Replace(plugin, "v0.3.0", "v0.4.0", 1), "go1.26.1", "lib is v0.4.0 in it and v0.3.0 in edge"},
		{host + "build\t-trimpath=true\n", plugin, "go1.26.1", "-trimpath is off in it and true in edge"},
		{
			strings.Replace(host, "ENABLED=1", "ENABLED=0", 1), plugin, "go1.26.1",
			"built without cgo, so it cannot load plugins; with CGO_ENABLED=1, build both",
		},
	} {
		err := compatible(parse(c.host, "go1.26.1"), parse(c.plugin, c.goVersion))
		if err == nil || !strings.Contains(err.Error(), c.message) {
			t.Errorf("got %v, want %q", err, c.message)
		}
	}
}
