// Package modapi is the private half of the module API: what edge's own modules have beyond
// package plugin. Nothing here is promised to plugins.
//
// Modules import neither the runtime nor each other, so all that they share is typed here:
//
//   - [Record] is what has happened to one request. Modules write their part of it and read the
//     others'. Variables such as $edge_reason are views of it, and no module parses them.
//   - [Traits] is what modules say about one block while the configuration loads.
//   - [Rule] decides whether a directive that a block inherits holds for a request.
//   - [OrderCheck] is a check that follows a request into a fallback or a queue.
//   - [Inputs] is what a template is made from, through map, set and their kin.
//   - [ScriptUse] is what one request's scripts have read and assigned.
//   - [PerConfig] and [PerKey] hold a module's own state for one load.
//   - [Request], [Config], [Block], [Chain] and [Regexp] add the runtime's private methods to the
//     interfaces of package plugin. [RequestOf] and its kin return them.
package modapi
