package httpmsg

import (
	"slices"
	"testing"
)

func TestSplitField(t *testing.T) {
	for _, c := range []struct {
		line, name, value string
		valid             bool
	}{
		{"A: 1", "A", "1", true},
		{"a:  1:2  ", "a", "1:2", true},
		{"A:\t1", "A", "\t1", true},
		{"A:", "A", "", true},
		{"A", "A", "", true},
		{"A(é: \x01", "A(é", "\x01", true},
		{": 1", "", "1", false},
		{"A : 1", "A ", "1", false},
		{"\tA: 1", "\tA", "1", false},
		{"A\x7f: 1", "A\x7f", "1", false},
		{"A: 1\r2", "A", "1\r2", false},
		{"A: \x00", "A", "\x00", false},
	} {
		f := SplitField([]byte(c.line))
		if string(f.Name) != c.name || string(f.Value) != c.value || f.Value == nil || ValidField(f) != c.valid {
			t.Errorf("%q gave %q and %q, valid: %v", c.line, f.Name, f.Value, ValidField(f))
		}
	}
}

func TestHeadFieldsEndWithTheHead(t *testing.T) {
	var got []string
	for f := range HeadFields([]byte("GET /a:b HTTP/1.1\r\nA: 1\r\nB:2\nA: \r\n\r\nBody: 3\r\n")) {
		got = append(got, string(f.Name)+"="+string(f.Value))
	}
	if want := []string{"A=1", "B=2", "A="}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
