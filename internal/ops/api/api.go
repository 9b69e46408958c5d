// Package api is the JSON of the admin API, which the server, "edge ctl" and the OpenAPI description share.
// The name of a type that is a whole request or answer is also that of its OpenAPI schema, and so must not change.
package api

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/edge/edge/internal/ops/fleet"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/internal/ops/stats"
)

// Problem is the body of every answer but a 200.
type Problem struct {
	Error string `json:"error"`
}

// Scalar is a value in the words of the configuration. In JSON it may be a number too.
type Scalar string

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '-' || data[0] >= '0' && data[0] <= '9' {
		*s = Scalar(data)
		return nil
	}
	if err := json.Unmarshal(data, (*string)(s)); err != nil || *s == "" && string(data) != "null" {
		return errors.New("expected a number or a text that is not empty, not " + string(data[:min(len(data), 40)]))
	}
	return nil
}

// Narrowing is a [Scalar] whose absence means all. It cannot be null, so that a script's missing value does not mean
// all.
type Narrowing Scalar

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Narrowing) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return errors.New("a key or a cache cannot be null; leave it out to mean all")
	}
	return (*Scalar)(n).UnmarshalJSON(data)
}

// Terms is the part of a request that says for how long, and why.
type Terms struct {
	For    Scalar `json:"for,omitempty" jsonschema:"Such as 30m. Without it, the setting holds until it is set to auto."`
	Reason string `json:"reason,omitempty" jsonschema:"For the audit trail."`
}

// OverrideValue is an operator's setting that holds.
type OverrideValue struct {
	Value  string    `json:"value"`
	Until  time.Time `json:"until,omitzero"`
	User   string    `json:"user"`
	Reason string    `json:"reason,omitempty"`
}

// Caveats is the part of an answer that says what is amiss, although the request was carried out.
type Caveats struct {
	Warnings []string `json:"warnings,omitempty" jsonschema:"Such as that the fleet's store is unreachable."`
}

// Status is a node, and who is asking.
type Status struct {
	Node   fleet.Node `json:"node"`
	Fleet  string     `json:"fleet,omitempty" jsonschema:"The store that the fleet shares."`
	Stores []Store    `json:"stores"`
	User   string     `json:"user"`
	Role   string     `json:"role"`
}

// Store is a Redis.
type Store struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
}

// Nodes is the fleet, the node that answers first.
type Nodes struct {
	Nodes []fleet.Node `json:"nodes"`
	Caveats
}

// Traffic is a node's last seconds, oldest first.
type Traffic struct {
	Seconds []stats.Second `json:"seconds"`
}

// Audit is the end of the trail, newest first.
type Audit struct {
	Entries []overrides.AuditEntry `json:"entries"`
}
