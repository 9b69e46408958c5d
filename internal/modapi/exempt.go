package modapi

import "github.com/edge/edge/plugin"

type exemptKey struct{ block plugin.Block }

func exempt(b plugin.Block) *bool {
	return b.Config().Shared(exemptKey{b}, func() any { return new(bool) }).(*bool)
}

// Exempt says, from the Parse of a directive such as admin, that its location must stay within reach.
func Exempt(location plugin.Block) { *exempt(location) = true }

// IsExempt reports, in Build, whether b is such a location, or an "if" or "limit_except" block in one.
func IsExempt(b plugin.Block) bool {
	if b.Context()&(plugin.LocationIf|plugin.LimitExcept) != 0 {
		b = b.Parent()
	}
	return *exempt(b)
}

// IsExemptFrom reports, in Build, whether s must not hold in b: an exempt location
// inherits nothing that refuses, sheds or stands in for an answer.
func IsExemptFrom(b plugin.Block, s *plugin.Statement) bool { return IsExempt(b) && s.Inherited(b) }
