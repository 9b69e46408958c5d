package resolver

import (
	"fmt"
	"testing"
)

func TestAFloodOfFailuresEvictsNoAnswer(t *testing.T) {
	c := &answerCache{names: map[string]answer{}}
	for i := range evictionSample - 1 {
		c.put(fmt.Sprint("app", i), answer{addresses: []string{"127.0.0.1"}})
	}
	for i := range 3 * maxNames {
		c.put(fmt.Sprint("made-up", i), answer{err: errNotFound})
	}
	if len(c.names) != maxNames {
		t.Errorf("it holds %d names, want %d", len(c.names), maxNames)
	}
	for i := range evictionSample - 1 {
		if c.get(fmt.Sprint("app", i)).addresses == nil {
			t.Errorf("answer %d was evicted", i)
		}
	}
}
