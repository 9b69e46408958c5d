// Package moreheaders sets and clears headers, as OpenResty's headers-more module does.
package moreheaders

import "github.com/edge/edge/plugin"

// Module is the more_* directives.
var Module = plugin.Module{Name: "moreheaders"}
