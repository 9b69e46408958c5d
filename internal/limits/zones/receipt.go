package zones

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

const receiptFormat = 1

// Receipt describes what totals have charged r, to be stored with it; nil if they took nothing. If the record
// then says Enqueued, the charges outlive the request, until a [Settler] gets the receipt.
//
// It is the format's number, and for each charge the length of the zone's name as a varint, the name, and a
// [durable.Claim].
func Receipt(r plugin.Request) (receipt []byte) {
	record := modapi.RecordOf(r)
	if record.ErrorPage && mayBePlaced(record, false) {
		return nil // what becomes of the page says nothing of the order
	}

	ledger := LedgerOf(r)
	charges := ledger.charges
	for i := range charges {
		c := &charges[i]
		if !c.open || c.Zone.total == nil || c.inReceipt && record.Enqueued || ledger.PaidEarlier(c.Zone, &c.Demand) {
			continue
		}
		claim := c.Zone.total.Claim(c.receipt)
		if claim == nil {
			continue
		}
		c.inReceipt = true
		if receipt == nil {
			receipt = []byte{receiptFormat}
		}
		receipt = binary.AppendUvarint(receipt, uint64(len(c.Zone.Name)))
		receipt = append(receipt, c.Zone.Name...)
		receipt = append(receipt, claim.Bytes()...)
	}
	return receipt
}

// Settler ends the charges of a receipt: they stay if the order was sold, and are given back if not.
// It may wait for a disk or a store, and should be tried again after an error. Only the first success
// counts, on whichever node shares the zones' store, and none after the key's reset.
type Settler func(receipt []byte, sold bool) error

// SettlerOf returns the one for a configuration's zones.
func SettlerOf(c plugin.Config) Settler {
	zones := all.All(c)
	return func(receipt []byte, sold bool) (err error) {
		rest, known := bytes.CutPrefix(receipt, []byte{receiptFormat})
		for len(rest) > 0 {
			length, n := binary.Uvarint(rest)
			if !known || n <= 0 || length > uint64(len(rest)) || n+int(length)+durable.ClaimSize > len(rest) {
				return errors.New("the receipt is of an unknown format")
			}
			name := rest[n : n+int(length)]
			claim := rest[n+int(length):]
			if z := zones[string(name)]; z != nil && z.total != nil {
				err = errors.Join(err, z.total.Settle(durable.ParseClaim(claim), sold))
			}
			rest = claim[durable.ClaimSize:]
		}
		return err
	}
}
