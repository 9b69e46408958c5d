package guard

// Priority says who is served first. The greater value wins, and the zero value is normal.
type Priority int8

// The priorities of the priority directive.
const (
	PriorityCrawler Priority = iota - 2
	PriorityLow
	PriorityNormal
	PriorityHigh
	PriorityCritical
)

const priorityCount = int(PriorityCritical-PriorityCrawler) + 1

// PriorityNamed returns the priority that a value of $edge_priority names, and normal for any other.
func PriorityNamed(name []byte) Priority {
	switch string(name) {
	case "critical":
		return PriorityCritical
	case "high":
		return PriorityHigh
	case "low":
		return PriorityLow
	case "crawler":
		return PriorityCrawler
	}
	return PriorityNormal
}

func (p Priority) index() int { return int(p - PriorityCrawler) }
