// Package guards keeps an upstream from more calls than it can bear.
package guards

import "github.com/edge/edge/plugin"

// Module is the upstream guards.
var Module = plugin.Module{Name: "guards"}
