package luavm

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

// Far more names are used than are remembered, and earlier tables must not change with later ones.
func TestFieldsHoldWhatWasAddedAndNothingOfEarlierTables(t *testing.T) {
	l := newVM(t).State()
	random := rand.New(rand.NewPCG(1, 1))
	word := func(kinds int) string {
		return strings.Repeat([]string{"N", "n"}[random.IntN(2)], random.IntN(3)*60) + strconv.Itoa(random.IntN(kinds))
	}
	made := map[*lua.LTable]map[string][]string{}
	for round := range 500 {
		lower := round%2 == 0
		fields := NewFields(l, round%5, lower)
		want := map[string][]string{}
		for range 20 {
			name := word(1 + round)
			text := word(3)
			sent := []byte(name + text)
			fields.Add(sent[:len(name)], sent[len(name):])
			clear(sent)
			if lower {
				name = strings.ToLower(name)
			}
			want[name] = append(want[name], text)
		}
		made[fields.Table()] = want
	}
	for table, want := range made {
		got := map[string][]string{}
		for key := range All(table) {
			name := key.String()
			if list, ok := Field(table, name).(*lua.LTable); ok {
				ForEach(list, func(_, text lua.LValue) { got[name] = append(got[name], text.String()) })
			} else {
				got[name] = []string{Field(table, name).String()}
			}
		}
		if !maps.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
