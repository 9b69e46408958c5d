package modapi

import "github.com/edge/edge/plugin"

// TrailerSender is the runtime's request, as one that sends a trailer.
type TrailerSender interface {
	// AddTrailer has f follow the body that is being sent, where the protocol allows. It does not copy f.
	AddTrailer(f plugin.Field)
}

// TrailerSenderOf returns r as that.
func TrailerSenderOf(r plugin.Request) TrailerSender { return r.(TrailerSender) }
