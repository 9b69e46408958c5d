package plugin

import (
	"context"
	"io"
)

// Config is one load of the configuration. Once it serves, only Path, WritePath, ConfPath, Clock,
// Dialer, FindVariable, Go and Logf may be called.
type Config interface {
	// Path resolves a path against the prefix directory.
	Path(string) string
	// WritePath is Path for what is to be written. In "edge test", "explain" and "replay" it lies in a temporary
	// directory.
	WritePath(string) string
	// ConfPath resolves a path against the main file's directory.
	ConfPath(string) string
	Clock() Clock
	Dialer() Dialer
	// Main returns the top level. What holds in it of other levels' directives is their defaults.
	Main() Block
	// HTTP returns the http block, once it has been parsed; until then, Main.
	HTTP() Block

	// Define adds a variable. One without Get holds what is assigned to it.
	Define(Variable) error
	// Variable refers to a variable, which may be defined later. The load
	// fails, naming at, if it never is.
	Variable(at Position, name string) Var
	// FindVariable looks a variable up after parsing; nil if there is none.
	FindVariable(name string) Var
	// Regexp compiles a PCRE pattern, and defines its named groups as variables.
	Regexp(pattern string, ignoreCase bool) (Regexp, error)

	// LogFile returns a log that is opened at start, and again on USR1. It
	// takes one or more whole lines a Write, from any goroutine.
	LogFile(at Position, path string) (io.Writer, error)
	// Logf writes to the main error log.
	Logf(level Level, format string, args ...any)
	// Warnf tells the operator of a doubtful line.
	Warnf(at Position, format string, args ...any)

	// Advisef is Warnf for what nginx too would take without a word. Only "edge check" shows it.
	Advisef(at Position, format string, args ...any)
	// ReadSecret reads a file that may be for root alone, such as a key. A reload can do so even after "user".
	ReadSecret(path string) ([]byte, error)
	// Writes names a file or directory that the user of the "user" directive must own.
	Writes(path string)

	// AfterParse runs f when all directives are parsed, before any block is built.
	AfterParse(f func() error)
	// OnStart runs f just before this configuration serves; a test does not run it. A later hook may
	// still fail the start, and the running configuration then goes on.
	OnStart(f func() error)
	// OnRetire runs f, which must not wait, as soon as the configuration is replaced or told to stop.
	OnRetire(f func())
	// Go runs f in the background, from OnStart on. The configuration does not stop before f returns,
	// which it must when ctx ends: at worker_shutdown_timeout, or when the server waits no longer.
	Go(f func(ctx context.Context))
	// OnStop runs f once the configuration is replaced or stopped, and its requests have ended.
	OnStop(f func())

	// Shared returns this load's value for key, calling create the first time.
	Shared(key any, create func() any) any
	// Keep is the untyped form of the function [Keep].
	Keep(name string, renew func(old any) any) any
}

// Block is a pair of braces in the configuration, or its top level.
type Block interface {
	Config() Config
	Context() Context
	// Parent returns the block around this one; nil at the top.
	Parent() Block
	// Location describes the location that this block is, or is directly inside.
	Location() (pattern string, match Match)
	// ServerNames returns the server_name arguments of this block's server.
	ServerNames() []string
	// Uses returns the statements of a directive that hold here, by its inheritance.
	Uses(*Spec) []*Statement
}

// Match is how a location is chosen.
type Match int

// The kinds of location.
const (
	MatchNone Match = iota
	MatchPrefix
	MatchExact
	MatchRegexp
	MatchName
)

// Regexp is a compiled pattern.
type Regexp interface {
	// Match reports whether subject matches. If so, its groups become the
	// request's $1 to $9 and named variables. It panics when the pattern runs
	// out of time, which fails the request rather than skip a rule.
	Match(r Request, subject []byte) bool
}
