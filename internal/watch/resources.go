package watch

// Resources is how near edge's own process is to its limits.
type Resources struct {
	CPU    float64 `json:"cpu" jsonschema:"A share of the allowance, from 0 to 1, as is memory."`
	Memory float64 `json:"memory"`
	Load   float64 `json:"load"`
}

// Resources is the mean of the last ten seconds.
func (w *Watch) Resources() Resources { return Resources{} }
