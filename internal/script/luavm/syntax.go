package luavm

import lua "github.com/yuin/gopher-lua"

// The syntax tree. Names are resolved in it, and each local has its register.

type exprKind uint8

const (
	exprConstant exprKind = iota // value
	exprLocal                    // index is the register
	exprUpvalue                  // index
	exprGlobal                   // value is the name
	exprVararg
	exprFunction // function
	exprTable    // list holds keys and values in turn; an item's key is nil
	exprIndex    // left[right]
	exprCall     // left(list), or left:right(list)
	exprSingle   // (left), which has one value
	exprUnary    // op left
	exprArith    // left op right
	exprConcat   // left .. right
	exprCompare  // left op right, changed by swapped and negated
	exprAnd
	exprOr
)

type expr struct {
	kind             exprKind
	swapped, negated bool
	op               opcode
	index, line      int
	value            lua.LValue
	left, right      *expr
	list             []*expr
	function         *function
}

func (e *expr) spreads() bool { return e.kind == exprCall || e.kind == exprVararg }

func (e *expr) isText() bool { return e.kind == exprConstant && e.value.Type() == lua.LTString }

func (e *expr) isNumber() bool { return e.kind == exprConstant && e.value.Type() == lua.LTNumber }

func (e *expr) calleeName() string {
	name := e.left
	if e.right != nil {
		name = e.right
	} else if name.kind == exprIndex && name.right.isText() {
		name = name.right
	}
	if name.value == nil {
		return "?"
	}
	return name.value.String()
}

type local struct {
	name     string
	register int
	captured bool   // by a closure
	below    *local // the one that was declared before it and is still in scope
}

// level is the number of locals in scope when v is the last of them.
func (v *local) level() int {
	if v == nil {
		return 0
	}
	return v.register + 1
}

// capturedFrom reports whether leaving v and those below it, down to level, leaves a captured local.
func (v *local) capturedFrom(level int) bool {
	for ; v.level() > level; v = v.below {
		if v.captured {
			return true
		}
	}
	return false
}

type upvalue struct {
	name    string
	isLocal bool // of the enclosing function, or else one of its upvalues
	index   int
}

type function struct {
	parameters     []*local
	variadic       bool
	upvalues       []upvalue
	body           *block
	line, lastLine int
	origin         origin
}

type block struct {
	statements []statement
	level      int    // of locals outside it
	last       *local // in scope at its end
}

type (
	statement any // one of these, a *block, a *label, or the *expr of a call

	localStatement struct {
		names  []*local
		values []*expr
	}
	assignment struct {
		targets, values []*expr
		line            int
	}
	ifStatement struct {
		conditions []*expr
		branches   []*block // one more if there is an else
	}
	whileLoop struct {
		condition *expr
		body      *block
		exit      *label
	}
	repeatLoop whileLoop
	forLoop    struct {
		numeric bool
		names   []*local // the first three hold the loop's state
		values  []*expr
		body    *block
		exit    *label
		line    int
	}
	returnStatement struct{ values []*expr }
	// jump is a goto or a break.
	jump struct {
		name  string
		line  int
		from  *local // the last in scope
		level int    // of the locals in scope in the block where its label is being sought
		to    *label
	}
)

type label struct {
	level   int // of locals in scope
	placed  bool
	pc      int
	waiting []int // jumps made before it was placed
}
