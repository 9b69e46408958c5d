// Package echo answers from the configuration, as OpenResty's echo module does.
package echo

import "github.com/edge/edge/plugin"

// Module is the echo directives.
var Module = plugin.Module{Name: "echo"}
