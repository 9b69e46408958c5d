package modapi

import "github.com/edge/edge/plugin"

// PerKey gives each load of the configuration one T for each K. It is for loading, not for serving.
// Declare it as a package-level variable, with [NewPerKey].
type PerKey[K comparable, T any] struct {
	_ byte // so that each has an address of its own
}

// NewPerKey makes a PerKey.
func NewPerKey[K comparable, T any]() *PerKey[K, T] { return new(PerKey[K, T]) }

// All returns the values that c has so far.
func (p *PerKey[K, T]) All(c plugin.Config) map[K]*T {
	return c.Shared(p, func() any { return map[K]*T{} }).(map[K]*T)
}

// Get returns the value for a key, which starts as the zero T.
func (p *PerKey[K, T]) Get(c plugin.Config, key K) *T {
	return p.GetOr(c, key, func() *T { return new(T) })
}

// GetOr returns the value for a key, and calls create for it the first time.
func (p *PerKey[K, T]) GetOr(c plugin.Config, key K, create func() *T) *T {
	all := p.All(c)
	value, ok := all[key]
	if !ok {
		value = create()
		all[key] = value
	}
	return value
}

// PerConfig gives each load of the configuration one T. It is for loading, not for serving.
// Declare it as a package-level variable, with [NewPerConfig].
type PerConfig[T any] struct{ only PerKey[struct{}, T] }

// NewPerConfig makes a PerConfig.
func NewPerConfig[T any]() *PerConfig[T] { return new(PerConfig[T]) }

// Get returns the value, which starts as the zero T.
func (p *PerConfig[T]) Get(c plugin.Config) *T { return p.only.Get(c, struct{}{}) }

// GetOr returns the value, and calls create for it the first time.
func (p *PerConfig[T]) GetOr(c plugin.Config, create func() *T) *T {
	return p.only.GetOr(c, struct{}{}, create)
}
