package modapi

import "github.com/edge/edge/plugin"

type overridesLoadedKey struct{}

func overridesLoaded(c plugin.Config) *chan struct{} {
	return c.Shared(overridesLoadedKey{}, func() any { return new(chan struct{}) }).(*chan struct{})
}

// ExpectOverrides says, from the Parse of a directive, that orders will be given at the start.
// The caller closes the channel when they have been.
func ExpectOverrides(c plugin.Config) chan<- struct{} {
	if *overridesLoaded(c) == nil {
		*overridesLoaded(c) = make(chan struct{})
	}
	return *overridesLoaded(c)
}

// OverridesLoaded is closed once a starting configuration has been told what operators have set. Work that
// no request causes, such as a queue's deliveries, waits for it in the background. Call it in AfterParse or Build.
func OverridesLoaded(c plugin.Config) <-chan struct{} {
	if *overridesLoaded(c) != nil {
		return *overridesLoaded(c)
	}
	already := make(chan struct{})
	close(already)
	return already
}
