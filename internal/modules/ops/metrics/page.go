package metrics

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/edge/edge/plugin"
)

// page is one answer.
type page struct {
	bytes.Buffer
	request plugin.Request
}

// family starts one, whose name follows "edge_". It is a counter if that ends in "_total", and else a gauge.
func (p *page) family(name, help string) {
	if strings.HasSuffix(name, "_total") {
		p.typed(name, "counter", help)
	} else {
		p.typed(name, "gauge", help)
	}
}

func (p *page) typed(name, kind, help string) {
	fmt.Fprintf(p, "# HELP edge_%s %s\n# TYPE edge_%[1]s %[3]s\n", name, help, kind)
}

var labelValue = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// sample takes the labels as names and values in turn.
func (p *page) sample(name string, value float64, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelValue.Replace(strings.ToValidUTF8(pair[1], "?"))+`"`)
	}
	if pairs != nil {
		name += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintf(p, "edge_%s %s\n", name, strconv.FormatFloat(value, 'f', -1, 64))
}

// column is a family that has one sample for each object of a kind.
type column[T any] struct {
	name, help string
	value      func(T) float64
}

// table writes columns of items, whose names are the values of label.
func table[Thing, T any](label string, items map[string]Thing, read func(Thing) T, columns ...column[T]) func(*page) {
	names := slices.Sorted(maps.Keys(items))
	return func(p *page) {
		if names == nil {
			return
		}
		readings := make([]T, len(names))
		for i, name := range names {
			readings[i] = read(items[name])
		}
		for _, c := range columns {
			p.family(c.name, c.help)
			for i, name := range names {
				p.sample(c.name, c.value(readings[i]), label, name)
			}
		}
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
