package guard

import "github.com/edge/edge/internal/base/priority"

// sheddingBands says at what share of a limit each priority begins to be shed, and then where the last one ends.
var sheddingBands = [priority.Count]float64{0.7, 0.8, 0.9, 0.98, 1}

// ShedShare is the share of a priority's requests to refuse, when use has reached that share of its limit.
// Each priority is shed wholly before the next is touched, and critical never.
func ShedShare(p priority.Level, use float64) float64 {
	if p == priority.Critical {
		return 0
	}
	from := sheddingBands[p.Index()]
	to := sheddingBands[p.Index()+1]
	return min(max((use-from)/(to-from), 0), 1)
}
