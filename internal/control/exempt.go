package control

import "github.com/edge/edge/plugin"

type exemptKey struct{ block plugin.Block }

func exempt(b plugin.Block) *bool {
	return b.Config().Shared(exemptKey{b}, func() any { return new(bool) }).(*bool)
}

// Exempt says, from the Parse of a directive such as admin, that its location must stay within reach.
func Exempt(location plugin.Block) { *exempt(location) = true }

// Spares reports, in Build, whether s must not hold in b. An exempt location, with its
// "if" and "limit_except" blocks, inherits nothing that refuses, sheds or stands in for an answer.
func Spares(b plugin.Block, s *plugin.Statement) bool {
	location := b
	if b.Context()&(plugin.LocationIf|plugin.LimitExcept) != 0 {
		location = b.Parent()
	}
	return *exempt(location) && s.Inherited(b)
}
