// Package http1 serves HTTP/1.x. A [Server] runs each [Conn], and passes its requests to a [Handler].
//
// A connection has no goroutine of its own. While idle it is parked in epoll, and holds no buffer either. When it
// becomes readable it joins the queue of a [workers.Pool], and a worker serves it until it is idle again. A socket that
// cannot be parked keeps its worker.
//
// fasthttp parses the heads (fasthttp.go), and the worker adds nginx's checks (head.go). The worker reads bodies and
// writes responses itself. fasthttp's own loop would read the start of a body before the handler and pull the response
// after it, while nginx's handlers decide whether to read a body at all, and push their response as it comes.
package http1
