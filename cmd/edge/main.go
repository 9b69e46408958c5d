// Command edge is a gateway that runs an nginx.conf and its Lua policies, and keeps a site up under overload.
package main

import "github.com/edge/edge"

func main() { edge.Main() }
