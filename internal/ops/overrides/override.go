package overrides

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"
)

// Subject is what an override is about.
type Subject struct {
	Kind    string `json:"kind"` // such as "switch"
	Name    string `json:"name"`
	Key     string `json:"key,omitempty"`
	Setting string `json:"setting,omitempty"`
}

// id is the subject's key on disk and in Redis.
func (s Subject) id() string { return string(encode([]string{s.Kind, s.Name, s.Key, s.Setting})) }

func (s Subject) compare(t Subject) int {
	return cmp.Or(cmp.Compare(s.Kind, t.Kind), cmp.Compare(s.Name, t.Name), cmp.Compare(s.Key, t.Key),
		cmp.Compare(s.Setting, t.Setting))
}

// Auto is the value that withdraws an override.
const Auto = "auto"

// Override is what an operator has set. Of two with one subject, every node takes the later.
type Override struct {
	Subject
	Value  string    `json:"value"`
	Until  time.Time `json:"until,omitzero"`
	User   string    `json:"user,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Time   time.Time `json:"time"`
}

// tombstoneTTL is how long a withdrawn override is kept, so that a node that was away does not bring it back.
const tombstoneTTL = 30 * 24 * time.Hour

func (o Override) expired(now time.Time) bool { return !o.Until.IsZero() && !now.Before(o.Until) }

func (o Override) active(now time.Time) bool { return o.Value != Auto && !o.expired(now) }

func (o Override) purgeable(now time.Time) bool {
	return !o.active(now) && now.Sub(o.Time) > tombstoneTTL && now.Sub(o.Until) > tombstoneTTL
}

func (o Override) supersedes(other Override) bool {
	if !o.Time.Equal(other.Time) {
		return o.Time.After(other.Time)
	}
	return bytes.Compare(encode(o), encode(other)) > 0
}

// expiry returns what takes the place of o when it expires, and the record of that. All nodes make the same.
func (o Override) expiry() (Override, AuditEntry) {
	entry := o.entry()
	entry.ID = digest(encode(o))
	entry.Time = o.Until
	entry.Until = time.Time{}
	entry.Change = Auto
	entry.Reason = "expired; set by " + o.User
	entry.User = ""
	return Override{Subject: o.Subject, Value: Auto, Until: o.Until, Time: o.Time.Add(time.Nanosecond)}, entry
}

func (o Override) entry() AuditEntry {
	return AuditEntry{Time: o.Time, User: o.User, Subject: o.Subject, Change: o.Value, Until: o.Until, Reason: o.Reason}
}

// encode is for this package's own types, which cannot fail.
func encode(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}
