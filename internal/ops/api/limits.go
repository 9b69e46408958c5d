package api

import "github.com/edge/edge/internal/modapi/registry"

// Limits is a list of zones.
type Limits struct {
	Limits []Limit `json:"limits"`
	Caveats
}

// Limit is a zone as it is configured, what overrides that, and its counts on the node that answers.
type Limit struct {
	Name string `json:"name"`
	registry.ZoneSettings
	Lost      registry.Loss `json:"lost,omitempty" jsonschema:"Which keys a total refuses because their counts are lost."`
	Overrides []Override    `json:"overrides,omitempty"`
	registry.ZoneCounts
	RefusedShare float64      `json:"refused_share" jsonschema:"Of the last ten seconds, from 0 to 1."`
	MostLimited  []LimitedKey `json:"most_limited,omitempty"`
}

// Override is one setting of a zone, or of one key.
type Override struct {
	Key     string `json:"key,omitempty"`
	Setting string `json:"setting" jsonschema:"rate, capacity or max."`
	OverrideValue
}

// LimitedKey is a key that has been refused often. One that may be a credential is shown as a digest.
type LimitedKey struct {
	Key     string `json:"key"`
	Refused int64  `json:"refused" jsonschema:"An estimate, which is halved every 30 seconds."`
}

// SetLimit changes a zone, or one key of it.
type SetLimit struct {
	Key      Narrowing `json:"key,omitempty" jsonschema:"Without it, the whole zone."`
	Rate     Scalar    `json:"rate,omitempty" jsonschema:"Such as 30r/s. Like capacity and max, auto returns it to the configuration's."` //nolint:lll // a tag cannot be broken
	Capacity Scalar    `json:"capacity,omitempty"`
	Max      Scalar    `json:"max,omitempty"`
	Reset    bool      `json:"reset,omitempty" jsonschema:"Forgets the count."`
	Terms
}
