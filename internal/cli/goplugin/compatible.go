package goplugin

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
)

const rebuild = `build both in the plugin's module, with "go build -buildmode=plugin" and ` +
	`"go build -pgo=off github.com/edge/edge/cmd/edge", or compile the module in with edge.Main`

// compatible names what Go would only call "a different version" of some package, or would crash on.
func compatible(host, plugin *debug.BuildInfo) error {
	switch {
	case setting(plugin, "-buildmode") != "plugin":
		return errors.New("it is a Go program, but was not built with -buildmode=plugin")
	case setting(host, "CGO_ENABLED") != "1":
		return errors.New("this edge was built without cgo, so it cannot load plugins; with CGO_ENABLED=1, " + rebuild)
	}
	var differences []string
	compare := func(what, ours, theirs string) {
		if ours != theirs {
			differences = append(differences,
				fmt.Sprintf("%s is %s in it and %s in edge", what, cmp.Or(theirs, "off"), cmp.Or(ours, "off")))
		}
	}
	compare("Go", host.GoVersion, plugin.GoVersion)
	for _, key := range []string{"GOOS", "GOARCH", "-race", "-trimpath"} {
		compare(key, setting(host, key), setting(plugin, key))
	}
	ours := map[string]string{}
	for _, module := range host.Deps {
		ours[module.Path] = versionOf(module)
	}
	// In a checkout, the main module's version comes from git, and says nothing of what a plugin must have.
	if host.Main.Sum != "" {
		ours[host.Main.Path] = versionOf(&host.Main)
	}
	for _, module := range plugin.Deps {
		if version, shared := ours[module.Path]; shared {
			compare(module.Path, version, versionOf(module))
		}
	}
	if differences == nil {
		return nil
	}
	return fmt.Errorf("it was built for another edge: %s; %s", strings.Join(differences, ", "), rebuild)
}

func versionOf(module *debug.Module) string { return cmp.Or(module.Replace, module).Version }

func setting(info *debug.BuildInfo, key string) string {
	for _, s := range info.Settings {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}
