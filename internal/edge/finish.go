package edge

import (
	"slices"

	"github.com/edge/edge/internal/modapi"
)

func (r *request) OnFinish(f modapi.Finisher) { r.finishers = append(r.finishers, f) }

// finish is the one hook at the end of every request and subrequest. Stock is settled from here.
//
// It is reached before the last bytes of a complete response go, after any other ending, and once more as the
// request is released, for what the Log phase has added. Each finisher leaves the list before it runs, and so
// runs once.
func (r *request) finish() {
	for len(r.finishers) > 0 {
		f := r.finishers[0]
		r.finishers = slices.Delete(r.finishers, 0, 1)
		r.runFinisher(f)
	}
}

func (r *request) runFinisher(f modapi.Finisher) {
	defer r.logPanic()
	f.Finish()
}
