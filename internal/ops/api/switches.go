package api

import "time"

// Switches is a list of switches.
type Switches struct {
	Switches []Switch `json:"switches"`
	Caveats
}

// Switch is a switch on the node that answers.
type Switch struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	On          bool           `json:"on"`
	State       string         `json:"state" jsonschema:"What an operator has set: on, off or auto."`
	Cause       string         `json:"cause" jsonschema:"Why it is on or off, for people."`
	Since       time.Time      `json:"since"`
	Order       *OverrideValue `json:"order,omitempty"`
	When        []string       `json:"when,omitempty"`
	From        time.Time      `json:"from,omitzero"`
	Until       time.Time      `json:"until,omitzero"`
	MaySet      bool           `json:"may_set" jsonschema:"Whether the user who asks may set it."`
}

// SetSwitch sets one.
type SetSwitch struct {
	State string `json:"state" jsonschema:"on, off or auto."`
	Terms
}

// SetSwitches sets several, by name.
type SetSwitches map[string]SetSwitch
