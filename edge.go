// Package edge is the gateway as a library: [Main] is the command with more modules, [Start] runs
// a configuration inside another program, and [NewMiddleware] puts one in front of a handler.
//
// Modules are written against [github.com/edge/edge/plugin].
package edge

import (
	"os"

	"github.com/edge/edge/internal/cli"
	"github.com/edge/edge/internal/cli/goplugin"
	"github.com/edge/edge/internal/modules"
	"github.com/edge/edge/plugin"
)

// Main runs the command line with the built-in modules and extra, and exits.
func Main(extra ...plugin.Module) {
	os.Exit(cli.Run(os.Args[1:], modules.With(extra, goplugin.Open), os.Stdout, os.Stderr))
}
