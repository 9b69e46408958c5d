package zones

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// PaidBy describes the stock that r holds, for the [modapi.Record.PaidStock] of its repeats; nil if it holds none.
// It is a digest for each charge.
func PaidBy(r plugin.Request) (paid []byte) {
	charges := LedgerOf(r).charges
	for i := range charges {
		if c := &charges[i]; c.open && c.Zone.total != nil {
			paid = append(paid, describe(c.Zone, &c.Demand)...)
		}
	}
	return paid
}

// PaidEarlier reports whether an earlier call for the request's order has paid this very demand. A repeat that names
// another product in a cookie or a header pays for that.
func (l *Ledger) PaidEarlier(z *Zone, o *Demand) bool {
	for paid := range slices.Chunk(modapi.RecordOf(l.r).PaidStock, len(durable.Digest{})) {
		if bytes.Equal(paid, describe(z, o)) {
			return true
		}
	}
	return false
}

func describe(z *Zone, o *Demand) []byte {
	digest := durable.DigestOf(fmt.Appendf(nil, "%q %q %q %d", z.Name, o.Key, o.Value, o.Cost))
	return digest[:]
}

// FirstTotals holds the first total that each block charges, if it has one. The limit module fills it in Build.
var FirstTotals = modapi.NewPerKey[plugin.Block, Zone]()

// InputsOfTotals returns all that the keys and distinct values of a configuration's totals are made from.
func InputsOfTotals(c plugin.Config) modapi.Inputs {
	var templates []plugin.Template
	for _, z := range all.All(c) {
		if z.Algorithm == bucket.Totalled {
			templates = append(templates, z.Key, z.Distinct)
		}
	}
	return modapi.InputsOf(c, templates...)
}
