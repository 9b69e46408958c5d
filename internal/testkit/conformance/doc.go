// Package conformance holds configurations and requests, with the answers that real nginx 1.22 gives, and plays them
// against edge. The cases in testdata/edge-* are for edge's own directives. The types in case_test.go say what each
// key of a case means.
//
// Each case is played twice: on fake time and a network in memory, and on real time and loopback sockets. To check
// the cases themselves against nginx, with its Lua, echo and headers-more modules:
//
//	go test ./internal/testkit/conformance -run Nginx -nginx=nginx
package conformance
