// Package resource sheds requests as edge's own process nears its limits.
package resource

import "github.com/edge/edge/plugin"

// Module is limit_resource.
var Module = plugin.Module{Name: "resource"}
