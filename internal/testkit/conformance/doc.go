// Package conformance holds configurations and requests, with the answers that real
// nginx 1.22 gives, and plays them against edge. Those under edge-* are for
// edge's own directives. The types in the test say what each key means.
package conformance
