package redislimit

import (
	"errors"

	"github.com/edge/edge/internal/limits/durable"
)

// ExpectImport has a total refuse every request, and put off every settlement, until Import has succeeded.
func (l *Limiter) ExpectImport() { l.algorithm.(*totals).importing.Store(true) }

// Import adds what a node has counted by itself to the store's counts. It may be repeated with the same export.
func (l *Limiter) Import(export durable.Export) error {
	t := l.algorithm.(*totals)
	err := tryAll(export.Counts, func(count durable.Count) error {
		args := []any{"import", string(count.Value.Bytes()), "", l.Window, "renewed", string(export.ID[:]), count.Taken}
		for id, cost := range count.Open {
			args = append(args, string(id[:]), cost)
		}
		return t.mustTransact(backgroundTimeout, l.keyOf(count.Key), args...)
	})
	t.importMetLoss.Store(errors.Is(err, errLost))
	if err == nil {
		t.importing.Store(false)
		l.forget()
	}
	return err
}

// SettleLater is Settle in the background.
func (l *Limiter) SettleLater(c durable.Claim, sold bool) { l.postpone(c, sold) }
