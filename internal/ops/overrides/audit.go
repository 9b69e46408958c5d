package overrides

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
)

// AuditLength is how many of the operators' entries the audit trail keeps. It
// keeps as many automatic ones apart, so that a flapping switch erases nobody's.
const AuditLength = 5000

// AuditEntry is a line of the audit trail.
type AuditEntry struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Node string    `json:"node"`
	User string    `json:"user,omitempty" jsonschema:"Absent if the change was automatic."`
	Subject
	Change string    `json:"change" jsonschema:"The new value, or an action such as reset."`
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

// String is the entry as a line of the error log. It lacks the key, which may be a secret.
func (e AuditEntry) String() string {
	line := []string{e.Kind, quote(e.Name)}
	for _, part := range [][2]string{
		{"setting", e.Setting}, {"change", e.Change}, {"user", e.User}, {"node", e.Node}, {"reason", e.Reason},
	} {
		if part[1] != "" {
			line = append(line, part[0]+"="+quote(part[1]))
		}
	}
	if !e.Until.IsZero() {
		line = append(line, "until="+e.Until.Format(time.RFC3339))
	}
	return strings.Join(line, " ")
}

// keyToLog names a limit's key if this process has been given it, since a credential is then a digest already.
// What comes from a peer, or removes an older override, may have a key that 0.1.0 stored in full.
func (r *Registry) keyToLog(e *AuditEntry) string {
	switch {
	case e.Key == "":
		return ""
	case e.Kind == "limit" && e.Node == r.Node && e.Change != Auto && !e.Time.Before(r.self.Joined):
		return " key=" + quote(e.Key)
	}
	return " key=(not shown)"
}

func quote(text string) string { return string(encode(text)) }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

func earlier(a, b AuditEntry) int {
	return cmp.Or(a.Time.Compare(b.Time), a.compare(b.Subject), cmp.Compare(a.ID, b.ID))
}

// auditLog is the entries of people and the automatic ones, each oldest first.
type auditLog struct {
	manual, automatic []AuditEntry
	unshared          map[string]AuditEntry // by ID: those not yet seen in the fleet's trail
}

// add reports whether e is new and was kept, and returns the entry that it pushed out, if any.
func (t *auditLog) add(e AuditEntry) (added bool, dropped *AuditEntry) {
	list := &t.manual
	if e.User == "" {
		list = &t.automatic
	}
	at, known := slices.BinarySearchFunc(*list, e, earlier)
	if known || at == 0 && len(*list) == AuditLength {
		return false, nil
	}
	*list = slices.Insert(*list, at, e)
	t.unshared[e.ID] = e
	if len(*list) > AuditLength {
		oldest := (*list)[0]
		*list = (*list)[1:]
		dropped = &oldest
		delete(t.unshared, oldest.ID)
	}
	return true, dropped
}

// AuditLog returns the last n entries, newest first.
func (r *Registry) AuditLog(n int) []AuditEntry {
	last := func(list []AuditEntry) []AuditEntry { return list[max(len(list)-n, 0):] }
	r.mu.Lock()
	entries := append(append([]AuditEntry{}, last(r.audit.manual)...), last(r.audit.automatic)...)
	r.mu.Unlock()
	slices.SortFunc(entries, func(a, b AuditEntry) int { return earlier(b, a) })
	return entries[:min(n, len(entries))]
}
