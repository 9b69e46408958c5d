package cjson

import (
	"fmt"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
)

// choice is an index into choices.
type choice int

const (
	off choice = iota
	on
	asNull
)

var choices = []string{"off", "on", "null"}

// maxDepth bounds the recursion, whatever the settings allow.
const maxDepth = 10000

type settings struct {
	encodeDepth, decodeDepth, precision int
	sparseRatio, sparseSafe             int
	convertSparse                       choice
	encodeInvalid, decodeInvalid        choice
	emptyAsObject, markArrays           choice
	escapeSlash, skipUnsupported        choice
	keepBuffer                          choice
}

var defaults = settings{
	encodeDepth: 1000, decodeDepth: 1000, precision: 14, sparseRatio: 2, sparseSafe: 10,
	decodeInvalid: on, emptyAsObject: on, escapeSlash: on, keepBuffer: on,
}

func (s *settings) functions() bind.Functions {
	return bind.Functions{
		"encode_max_depth":                    setter(integer(&s.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":                    setter(integer(&s.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision":             setter(integer(&s.precision, 1, 16)),
		"encode_invalid_numbers":              setter(upTo(asNull, &s.encodeInvalid)),
		"decode_invalid_numbers":              setter(upTo(on, &s.decodeInvalid)),
		"encode_empty_table_as_object":        setter(upTo(on, &s.emptyAsObject)),
		"decode_array_with_array_mt":          setter(upTo(on, &s.markArrays)),
		"encode_escape_forward_slash":         setter(upTo(on, &s.escapeSlash)),
		"encode_skip_unsupported_value_types": setter(upTo(on, &s.skipUnsupported)),
		"encode_keep_buffer":                  setter(upTo(on, &s.keepBuffer)),
		"encode_sparse_array": setter(upTo(on, &s.convertSparse),
			integer(&s.sparseRatio, 0, math.MaxInt32), integer(&s.sparseSafe, 0, math.MaxInt32)),
	}
}

// option takes its value from argument n, unless that is nil, and returns the value that then holds.
type option func(l *lua.LState, n int) lua.LValue

func setter(options ...option) lua.LGFunction {
	return func(l *lua.LState) int {
		if l.GetTop() > len(options) {
			l.ArgError(len(options)+1, "found too many arguments")
		}
		l.SetTop(len(options))
		for i, option := range options {
			l.Replace(i+1, option(l, i+1))
		}
		return len(options)
	}
}

func integer(target *int, low, high float64) option {
	return func(l *lua.LState, n int) lua.LValue {
		value := math.Trunc(bind.OptNumber(l, n, float64(*target)))
		if !(value >= low && value <= high) {
			l.ArgError(1, fmt.Sprintf("expected integer between %.0f and %.0f", low, high))
		}
		*target = int(value)
		return lua.LNumber(value)
	}
}

func upTo(last choice, target *choice) option {
	return func(l *lua.LState, n int) lua.LValue {
		switch l.Get(n) {
		case lua.LNil:
		case lua.LFalse:
			*target = off
		case lua.LTrue:
			*target = on
		default:
			word := bind.CheckText(l, n)
			i := slices.Index(choices[:last+1], word)
			if i < 0 {
				l.ArgError(n, "invalid option '"+word+"'")
			}
			*target = choice(i)
		}
		if *target == asNull {
			return lua.LString(choices[asNull])
		}
		return lua.LBool(*target == on)
	}
}
