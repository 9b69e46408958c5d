package plugin

import "time"

// Reserver is a [Limiter] whose charges may have to wait, in a queue or for a
// disk. Its Charge does the waiting for a disk itself, so a caller that holds
// a lock, as a script holds its worker's, uses Reserve in its place:
//
//	pending, retryAfter, ok := reserver.Reserve(r, key, cost)
//	if pending != nil {
//		gone := r.Context().Done()
//		unlock()
//		select {
//		case <-pending.Ready():
//		case <-gone:
//		}
//		lock()
//		ok = pending.Confirm()
//	}
//
// A caller that may not yield calls Charge.
type Reserver interface {
	Limiter
	// Reserve is Charge, but never blocks, and leaves no time to sleep. If
	// pending is not nil, ok holds only once that has been confirmed.
	Reserve(r Request, key []byte, cost int64) (pending Reservation, retryAfter time.Duration, ok bool)
}

// Reservation is a charge that is not final yet. One that is never confirmed is given back when its request ends.
type Reservation interface {
	// Ready is closed when the wait is over. Waiting on it does not touch the request.
	Ready() <-chan struct{}
	// Confirm reports whether the request may go on. If the charge is not ready, or
	// has failed, it gives it back. It uses the request, and must be called at most once.
	Confirm() bool
}
