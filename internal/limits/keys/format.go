// Package keys decides which requests share a limit's count, and how an operator sees and names their key.
//
// A zone's [Format] turns the text of a key into the one that is counted. An IPv6 address becomes its network
// (address.go), and a total decodes what a client may encode (decode.go). The way back is the key's name, which
// for a credential is a [Digest] (name.go, secret.go).
//
// A total must also count what the shop will read. [Parameters] finds the requests that leave this in doubt.
package keys

import (
	"slices"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// Options is what a directive says of its keys. With the zero value, they are counted as in nginx.
type Options struct {
	// IPv6Prefix is how many bits of an IPv6 address tell one client from another; 0 is all of them.
	IPv6Prefix int
	Decode     bool
}

// Format is how one template's values are counted and shown.
type Format struct {
	Options
	inputs    modapi.Inputs // that it may copy
	variables variables

	onlyBinary bool // it is $binary_remote_addr and no more
	binary     bool // it may hold that
	address    bool // it may hold an address, in any form
	forwarded  bool // it may be an address that a proxy has reported, and not the connection's
	onlyQuery  bool // all that a client can encode in it is from the query, where "+" is a space
	list       bool // it may hold a whole query, and so a token
	secret     bool
	scripted   bool // a script may make it, of anything
}

// FormatOf takes a nil key for a zone that has none of its own. Call it once parsing has ended.
func FormatOf(c plugin.Config, key plugin.Template, o Options) *Format {
	inputs := modapi.InputsOf(c, key).Copied()
	has := func(is func(modapi.Input) bool) bool { return slices.ContainsFunc(inputs, is) }
	f := &Format{
		Options:   o,
		inputs:    inputs,
		variables: variablesOf(c),
		binary:    inputs.Has("binary_remote_addr"),
		forwarded: has(func(in modapi.Input) bool { return isForwardedAddress(in.Name) }),
		list:      has(modapi.Input.IsList),
		secret:    has(isCredentialInput),
		scripted:  key == nil || has(isScripted),
	}
	f.onlyBinary = f.binary && len(key) == 1 && len(inputs) == 1
	f.address = f.binary || f.forwarded || inputs.Has("remote_addr")
	f.onlyQuery = !has(modapi.Input.IsCookie) && !f.scripted &&
		has(func(in modapi.Input) bool { return strings.HasPrefix(in.Name, "arg_") })
	return f
}

func isScripted(in modapi.Input) bool { return in.Scripted || in.Blank }

// Counted returns the key that is counted for text. It allocates nothing for one that stays as it is.
func (f *Format) Counted(r plugin.Request, text []byte) []byte {
	if f.Decode {
		text = f.decodeAround(r, text)
	}
	return f.foldClient(r, text)
}

// IsScripted reports whether a script has had a hand in the template's value for r.
func (f *Format) IsScripted(r plugin.Request) bool { return modapi.ScriptUseOf(r).HasMade(f.inputs) }
