// Package libs is the libraries that OpenResty ships, but for those that use sockets.
package libs

import "github.com/edge/edge/internal/script/bind"

// Libraries holds them by module name.
var Libraries = map[string]bind.Library{}
