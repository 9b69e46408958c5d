// Package setmisc is the common directives of set-misc-nginx-module. Each assigns a variable, in its turn among set,
// rewrite and if.
package setmisc

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"hash"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/transform"
	"github.com/edge/edge/plugin"
)

// Module is set_md5, set_unescape_uri and their kin.
var Module = plugin.Module{Name: "set_misc", Directives: declarations(), Setup: func(c plugin.Config) (err error) {
	for _, d := range directives {
		err = errors.Join(err, modapi.RewriteSteps.Define(c, d.Name, d))
	}
	return err
}}

type directive = plugin.Directive[modapi.RewriteStep]

// assignment describes a directive.
type assignment struct {
	name, syntax, help string
	args               plugin.Arity
	// operands is how many values compute takes. They are the last arguments, so the variable itself may be the first.
	operands int
	compute  func(values [][]byte) ([]byte, error)
}

var directives = func() (all []*directive) {
	assignments := []assignment{
		{"set_if_empty", "VALUE", "a value, if it is empty", plugin.Exactly(2), 2, firstOrSecond},
		{"set_random", "FROM TO", "a random whole number in that range", plugin.Exactly(3), 2, randomNumber},
		{"set_hmac_sha1", "KEY VALUE", "an HMAC-SHA1, as bytes", plugin.Exactly(3), 2, signer(sha1.New)},
		{"set_hmac_sha256", "KEY VALUE", "an HMAC-SHA256, as bytes", plugin.Exactly(3), 2, signer(sha256.New)},
	}
	for _, name := range slices.Sorted(maps.Keys(transform.ByDirective)) {
		f := transform.ByDirective[name]
		compute := func(values [][]byte) ([]byte, error) { return f.Apply(values[0]) }
		assignments = append(assignments, assignment{name, "[VALUE]", f.Help, plugin.Between(1, 2), 1, compute})
	}
	for _, a := range assignments {
		all = append(all, &directive{Parse: a.parse, Spec: plugin.Spec{
			Name: a.name, In: plugin.Server | plugin.Location | plugin.ServerIf | plugin.LocationIf,
			Args: a.args, Repeat: true, Inherit: plugin.NotInherited,
			Syntax: "$VARIABLE " + a.syntax, Help: "Assigns a variable " + a.help + ".",
		}})
	}
	return all
}()

func declarations() (all []plugin.Declaration) {
	for _, d := range directives {
		all = append(all, d)
	}
	return all
}

func (a assignment) parse(s *plugin.Statement) (modapi.RewriteStep, error) {
	variable, err := s.Define(s.Args[0], plugin.Variable{})
	if err != nil {
		return nil, err
	}
	operands, err := s.Templates(s.Args[len(s.Args)-a.operands:])
	// As with set_by_lua, the cache and the limits cannot tell from the operands what the value will be.
	modapi.Derive(s.Config(), variable, modapi.Derivation{In: s.Block, Copies: operands, Scripted: true})
	return func(r plugin.Request) (plugin.Outcome, bool) {
		values := make([][]byte, len(operands))
		for i, operand := range operands {
			values[i] = modapi.EvalAssigned(r, operand)
		}
		value, err := a.compute(values)
		if err != nil {
			r.Logf(plugin.Error, "%s: %v", a.name, err)
			return plugin.Status(http.StatusInternalServerError), true
		}
		variable.Set(r, value)
		return plugin.Next(), false
	}, err
}

func firstOrSecond(values [][]byte) ([]byte, error) {
	if len(values[0]) > 0 {
		return values[0], nil
	}
	return values[1], nil
}

func randomNumber(values [][]byte) ([]byte, error) {
	from, err := strconv.ParseUint(string(values[0]), 10, 63)
	if err != nil {
		return nil, errors.New(`bad "from" argument`)
	}
	to, err := strconv.ParseUint(string(values[1]), 10, 63)
	if err != nil {
		return nil, errors.New(`bad "to" argument`)
	}
	lowest := min(from, to)
	return strconv.AppendUint(nil, lowest+rand.Uint64N(max(from, to)-lowest+1), 10), nil
}

func signer(digest func() hash.Hash) func([][]byte) ([]byte, error) {
	return func(values [][]byte) ([]byte, error) {
		mac := hmac.New(digest, values[0])
		mac.Write(values[1])
		return mac.Sum(nil), nil
	}
}
