package control

import "github.com/edge/edge/plugin"

type settledKey struct{}

func settled(c plugin.Config) *chan struct{} {
	return c.Shared(settledKey{}, func() any { return new(chan struct{}) }).(*chan struct{})
}

// Unsettled says, from the Parse of a directive, that orders will be given at the start.
// The caller closes the channel when they have been.
func Unsettled(c plugin.Config) chan<- struct{} {
	if *settled(c) == nil {
		*settled(c) = make(chan struct{})
	}
	return *settled(c)
}

// Settled is closed once a starting configuration has been told what operators have set. Work that
// no request causes, such as a queue's deliveries, waits for it in the background. Call it in AfterParse or Build.
func Settled(c plugin.Config) <-chan struct{} {
	if *settled(c) != nil {
		return *settled(c)
	}
	already := make(chan struct{})
	close(already)
	return already
}
