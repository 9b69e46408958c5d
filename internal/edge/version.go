package edge

import (
	stdregexp "regexp"
	"runtime/debug"
)

const modulePath = "github.com/edge/edge"

// release is the version of a build that does not come from a tag. packaging/release.sh reads and sets it.
var release = "0.1.0"

// Version is edge's version.
var Version = version()

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return release
	}
	for _, module := range append(info.Deps, &info.Main) {
		if module.Path == modulePath && module.Sum != "" && !pseudoVersion.MatchString(module.Version) {
			return module.Version[len("v"):]
		}
	}
	return release
}

var pseudoVersion = stdregexp.MustCompile(`\d{14}-[0-9a-f]{12}$`)
