package modapi

import "github.com/edge/edge/plugin"

var overridesLoaded = NewPerConfig[chan struct{}]()

// ExpectOverrides says, from the Parse of a directive, that operators' overrides will be applied at the start.
// The caller closes the channel when they have been.
func ExpectOverrides(c plugin.Config) chan<- struct{} {
	loaded := overridesLoaded.Get(c)
	if *loaded == nil {
		*loaded = make(chan struct{})
	}
	return *loaded
}

// OverridesLoaded is closed once a starting configuration has been told what operators have set. Work that
// no request causes, such as a queue's deliveries, waits for it in the background. Call it in AfterParse or Build.
func OverridesLoaded(c plugin.Config) <-chan struct{} {
	if loaded := *overridesLoaded.Get(c); loaded != nil {
		return loaded
	}
	already := make(chan struct{})
	close(already)
	return already
}
