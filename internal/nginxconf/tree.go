// Package nginxconf turns nginx.conf text into a tree that knows the file and
// line of every directive. It knows the syntax and the units, and no directive
// but include.
//
// [ParseFile] returns a [Tree] of [Node]s, each with its [Position]. [ParseSize] and [ParseDuration] read the units.
package nginxconf

import (
	"fmt"
	"strconv"
)

// Position is a line of a file.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Errorf returns an error that names this position.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{Pos: p, Err: fmt.Errorf(format, args...)}
}

// Error is a mistake at a known place.
type Error struct {
	Pos Position
	Err error
}

func (e *Error) Error() string { return e.Err.Error() + " in " + e.Pos.String() }
func (e *Error) Unwrap() error { return e.Err }

// Node is one directive, with quotes and escapes resolved.
type Node struct {
	Name     string
	Args     []string
	Pos      Position
	HasBlock bool
	Children []*Node
	Code     string // the body of a *_by_lua_block
	CodeLine int    // the line that Code starts on
}

// Source is the text of one file that was read.
type Source struct{ Path, Text string }

// Tree is a configuration with its includes expanded.
type Tree struct {
	Nodes   []*Node
	Sources []Source
}
