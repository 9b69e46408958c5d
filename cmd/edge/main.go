// Command edge is a gateway that runs an nginx.conf and its Lua policies, and keeps a site up under overload.
package main

import (
	"runtime"

	"github.com/edge/edge"
)

func main() {
	// Go turns heap sampling off where nothing can read it, but not in a program that can load plugins.
	runtime.MemProfileRate = 0
	edge.Main()
}
