package logparse

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

var memberStart = regexp.MustCompile(`"([^"]+)"\s*:\s*"?$`)

// keysOf takes the texts around a format's variables. It returns nil unless each variable is the whole of a member.
func keysOf(literals []string) (keys []string) {
	if !strings.HasPrefix(literals[0], "{") {
		return nil
	}
	for _, before := range literals[:len(literals)-1] {
		match := memberStart.FindStringSubmatch(before)
		if match == nil {
			return nil
		}
		keys = append(keys, match[1])
	}
	return keys
}

// normalizeJSON writes a JSON object as the format has it, for a log that a collector has respaced, reordered or added
// to.
// It returns nil if the line is no such object.
func (f *Format) normalizeJSON(line []byte) []byte {
	var members map[string]json.RawMessage
	if f.keys == nil || json.Unmarshal(line, &members) != nil {
		return nil
	}
	spelled := bytes.Clone(f.opening)
	for i, key := range f.keys {
		value := members[key]
		if value == nil {
			return nil
		} else if value[0] == '"' {
			value = value[1 : len(value)-1]
		}
		spelled = append(append(spelled, value...), f.fields[i].until...)
	}
	return spelled
}
