package plugin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/nginxconf"
)

// ParseNumber reads a whole number without a sign.
func ParseNumber(text string) (int, error) { return nginxconf.ParseNumber(text) }

// ParseSize reads bytes, such as "512" or "8k".
func ParseSize(text string) (int64, error) { return nginxconf.ParseSize(text) }

// ParseDuration reads a time, such as "30", "500ms" or "1h30m".
func ParseDuration(text string) (time.Duration, error) { return nginxconf.ParseDuration(text) }

// ParseText takes any text.
func ParseText(text string) (string, error) { return text, nil }

// ParseFlag reads "on" or "off".
func ParseFlag(text string) (bool, error) {
	on := strings.EqualFold(text, "on")
	if !on && !strings.EqualFold(text, "off") {
		return false, fmt.Errorf(`invalid value %q, it must be "on" or "off"`, text)
	}
	return on, nil
}

// NumberIn returns a parser of the numbers from low to high.
func NumberIn(low, high int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := ParseNumber(text)
		if err != nil || n < low || n > high {
			return 0, fmt.Errorf("value %q must be between %d and %d", text, low, high)
		}
		return n, nil
	}
}

// OneOf returns a parser of the keys of choices. As in nginx, one in lower case may be written in capitals.
func OneOf[T any](choices map[string]T) func(string) (T, error) {
	return func(text string) (T, error) {
		value, ok := choices[text]
		if !ok {
			value, ok = choices[strings.ToLower(text)]
		}
		if !ok {
			return value, fmt.Errorf("invalid value %q, it must be one of %s", text, keys(choices))
		}
		return value, nil
	}
}

func keys[T any](m map[string]T) string { return strings.Join(slices.Sorted(maps.Keys(m)), ", ") }

// Setting declares the commonest kind of directive: one argument, allowed in
// http, server and location, and inherited.
func Setting[T any](name, syntax, byDefault string, parse func(string) (T, error), help string) *Directive[T] {
	return &Directive[T]{
		Spec:  Spec{Name: name, In: AnyLevel, Args: Exactly(1), Syntax: syntax, Default: byDefault, Help: help},
		Parse: func(s *Statement) (T, error) { return parse(s.Args[0]) },
	}
}

// Flag declares a [Setting] that is on or off.
func Flag(name, byDefault, help string) *Directive[bool] {
	return Setting(name, "on | off", byDefault, ParseFlag, help)
}

// Duration declares a [Setting] that is a time.
func Duration(name, byDefault, help string) *Directive[time.Duration] {
	return Setting(name, "TIME", byDefault, ParseDuration, help)
}

// Size declares a [Setting] that is a number of bytes.
func Size(name, byDefault, help string) *Directive[int64] {
	return Setting(name, "SIZE", byDefault, ParseSize, help)
}

// Text declares a [Setting] that may hold variables.
func Text(name, syntax, byDefault, help string) *Directive[Template] {
	d := Setting[Template](name, syntax, byDefault, nil, help)
	d.Parse = func(s *Statement) (Template, error) { return s.Template(s.Args[0]) }
	return d
}

// Within changes the contexts of a declaration, and returns it.
func (d *Directive[T]) Within(contexts Context) *Directive[T] {
	d.In = contexts
	return d
}

// Guarding sets [Spec.Guards], and returns the declaration.
func (d *Directive[T]) Guarding() *Directive[T] {
	d.Guards = true
	return d
}

// Params reads named arguments. A key is "name=" for one that has a value, and "name" for a bare word.
type Params map[string]func(value string) error

// Parse refuses an argument that p does not list, or that is given twice.
func (p Params) Parse(args []string) error {
	var seen []string
	for _, arg := range args {
		name, value, hasValue := strings.Cut(arg, "=")
		if hasValue {
			name += "="
		}
		read := p[name]
		if len(p) == 0 {
			return fmt.Errorf("invalid parameter %q", arg)
		} else if read == nil {
			return fmt.Errorf("invalid parameter %q, expected one of %s", arg, keys(p))
		}
		if slices.Contains(seen, name) {
			return fmt.Errorf("duplicate parameter %q", arg)
		}
		seen = append(seen, name)
		if err := read(value); err != nil {
			return fmt.Errorf("parameter %q: %w", arg, err)
		}
	}
	return nil
}

// Into is a [Params] entry that parses the value into target.
func Into[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*target, err = parse(text)
		return err
	}
}

// Present is a [Params] entry that sets target if the word is given.
func Present(target *bool) func(string) error {
	return func(string) error {
		*target = true
		return nil
	}
}

// Zone is the name and size of a piece of shared memory.
type Zone struct {
	Name string
	Size int64
}

// ParseZone reads "NAME:SIZE".
func ParseZone(text string) (Zone, error) {
	name, size, found := strings.Cut(text, ":")
	if !found || name == "" {
		return Zone{}, fmt.Errorf("invalid zone %q, expected NAME:SIZE", text)
	}
	bytes, err := ParseSize(size)
	if err == nil && (bytes < 8<<10 || bytes > 64<<30) {
		err = fmt.Errorf("the size of zone %q must be between 8k and 64g", name)
	}
	return Zone{name, bytes}, err
}
