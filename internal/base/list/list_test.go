package list

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type item struct{ link Link[item] }

func TestListsAgreeWithSlices(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var items [8]item
	var lists [2]List[item]
	var models [2][]*item
	for range 10_000 {
		it := &items[random.IntN(len(items))]
		for i := range models {
			models[i] = slices.DeleteFunc(models[i], func(other *item) bool { return other == it })
		}
		var in *List[item]
		if to := random.IntN(3); to < len(lists) {
			in = &lists[to]
			in.PushBack(&it.link, it)
			models[to] = append(models[to], it)
		} else {
			it.link.Remove()
		}
		if it.link.List() != in {
			t.Fatal("an item does not know its list")
		}
		for i := range lists {
			compare(t, &lists[i], models[i])
		}
	}
}

func compare(t *testing.T, l *List[item], model []*item) {
	t.Helper()
	var got []*item
	var last *item
	for it := l.Front(); it != nil && len(got) <= len(model); it = it.link.Next() {
		got = append(got, it)
		last = it
	}
	if !slices.Equal(got, model) || l.Len() != len(model) || l.Back() != last {
		t.Fatalf("got %v, of length %d, ending in %p; want %v", got, l.Len(), l.Back(), model)
	}
}

func TestListDoesNotAllocate(t *testing.T) {
	var l List[item]
	it := new(item)
	allocations := testing.AllocsPerRun(100, func() {
		l.PushBack(&it.link, it)
		it.link.Remove()
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
