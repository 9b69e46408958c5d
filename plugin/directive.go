package plugin

import (
	"errors"
	"strings"

	"github.com/edge/edge/internal/nginxconf"
)

// Context is a set of kinds of block.
type Context uint16

// The kinds of block.
const (
	Main Context = 1 << iota
	Events
	HTTP
	Upstream
	Server
	ServerIf
	Location
	LocationIf
	LimitExcept

	// AnyLevel is where most settings go.
	AnyLevel = HTTP | Server | Location
)

func (c Context) String() string {
	var names []string
	for i, name := range []string{
		"main", "events", "http", "upstream", "server", "if in server", "location", "if in location", "limit_except",
	} {
		if c&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// Arity is how many arguments a directive takes. Max is -1 for any number.
type Arity struct{ Min, Max int }

// Exactly is the arity of n arguments.
func Exactly(n int) Arity { return Arity{n, n} }

// Between is the arity of low to high arguments.
func Between(low, high int) Arity { return Arity{low, high} }

// AtLeast is the arity of n or more arguments.
func AtLeast(n int) Arity { return Arity{n, -1} }

// Body is what a directive has in braces.
type Body int

const (
	// NoBody directives end in a semicolon.
	NoBody Body = iota
	// TableBody holds rows that the directive reads itself, as map does.
	TableBody
	// CodeBody holds Lua. The directive's name must end in "_by_lua_block".
	CodeBody
	// BlockBody holds directives, in the context [Spec.Opens].
	BlockBody
)

// Inheritance is how a block gets a directive from the blocks around it.
type Inheritance int

const (
	// Nearest takes all uses from the innermost block that has any.
	Nearest Inheritance = iota
	// Cumulative takes the uses of every level, outermost first.
	Cumulative
	// NotInherited reaches only a location's own "if" and "limit_except" blocks.
	NotInherited
)

// Spec describes a directive. Checking, error messages and the reference all read it.
type Spec struct {
	Name     string
	In       Context
	Args     Arity
	Body     Body
	Opens    Context
	Repeat   bool // may stand more than once in a block
	Inherit  Inheritance
	Syntax   string // the arguments, for people
	Default  string // the arguments that hold if no block has the directive
	Help     string // one line
	NoEffect bool   // accepted, but cannot change an answer
	Guards   bool   // it keeps requests out, after the Rewrite phase
	Refusal  string // if set, the directive is refused, with this advice; its name may then end in "_*"
}

// Declaration is a [Directive] of any type.
type Declaration interface {
	Describe() *Spec
	Read(*Statement) (any, error)
}

// Directive is the one declaration of a directive whose uses parse to a T.
type Directive[T any] struct {
	Spec
	Parse func(*Statement) (T, error)
}

// Describe returns the directive's Spec.
func (d *Directive[T]) Describe() *Spec { return &d.Spec }

// Read parses one use.
func (d *Directive[T]) Read(s *Statement) (any, error) { return d.Parse(s) }

// Get returns the value that holds in b, or the zero value if there is none.
func (d *Directive[T]) Get(b Block) T {
	value, _ := d.Find(b)
	return value
}

// Find is Get, and also returns the statement that gave the value; nil if none did.
func (d *Directive[T]) Find(b Block) (value T, s *Statement) {
	if uses := b.Uses(&d.Spec); len(uses) > 0 {
		s = uses[0]
		value, _ = s.Value.(T)
	}
	return value, s
}

// All returns the values of a repeatable directive that hold in b.
func (d *Directive[T]) All(b Block) []T { return values[T](b.Uses(&d.Spec)) }

func values[T any](uses []*Statement) []T {
	if len(uses) == 0 {
		return nil
	}
	all := make([]T, len(uses))
	for i, s := range uses {
		all[i], _ = s.Value.(T)
	}
	return all
}

// Position is a line of a configuration file. It has the fields File and Line, a String
// method, and Errorf(format, args...), which makes an error that names the line.
type Position = nginxconf.Position

// Statement is one use of a directive. An error that Parse returns gets its position.
type Statement struct {
	Position
	Name     string
	Args     []string
	Order    int          // rises through the configuration
	Block    Block        // the block that it stands in
	Inner    Block        // of a BlockBody, already parsed
	Rows     []*Statement // of a TableBody
	Code     string       // of a CodeBody
	CodeLine int          // the line that Code starts on
	Value    any          // what Parse returned
}

// Place gives err, unless it is nil or has one, the statement's position. An error found after parsing needs it.
func (s *Statement) Place(err error) error {
	if _, placed := errors.AsType[*nginxconf.Error](err); placed || err == nil {
		return err
	}
	return s.Errorf("%q directive: %w", s.Name, err)
}

// Inherited reports whether b, in which s holds, has it from outside its own location.
func (s *Statement) Inherited(b Block) bool {
	return s.Block != b && (b.Context()&(LocationIf|LimitExcept) == 0 || s.Block != b.Parent())
}

// Config returns the configuration being loaded.
func (s *Statement) Config() Config { return s.Block.Config() }
