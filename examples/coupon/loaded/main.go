// Command loaded is the coupon module as a file for load_module.
//
//	go build -buildmode=plugin -o coupon.so ./loaded
//	go build -pgo=off github.com/edge/edge/cmd/edge
//	./edge -c edge.conf -g 'load_module coupon.so;'
package main

import "github.com/edge/edge/examples/coupon"

// Module is the name that load_module looks for.
var Module = coupon.Module

func main() {}
