// Command compiled is edge with the coupon module built in.
//
//	go run ./compiled -c edge.conf
package main

import (
	"github.com/edge/edge"
	"github.com/edge/edge/examples/coupon"
)

func main() { edge.Main(coupon.Module) }
