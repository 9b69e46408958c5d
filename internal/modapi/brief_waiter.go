package modapi

// BriefWaiter is a [plugin.Limiter] that a script may charge even in a phase that cannot wait.
type BriefWaiter interface {
	// WaitsBriefly reports whether the wait is one write to the disk, for which a worker may stand still.
	WaitsBriefly() bool
}
