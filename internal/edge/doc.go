// Package edge is the runtime. It loads a configuration into an immutable tree, listens, and takes each
// request through the phases. It implements what packages plugin and modapi declare, and knows no module.
//
// [Server] owns the listeners and the current configuration. Its unexported types are:
//
//   - config, one load of the configuration (load.go, compile.go), with state that outlives it (keep.go);
//   - block, a pair of braces, with the chain of handlers that the modules built for it;
//   - connection, a client's connection over any protocol;
//   - request, which goes through the phases (phases.go), becomes a response (respond.go), and ends in
//     one hook (finish.go).
package edge
