package queue

// Direct is the record of an order that went straight to the upstream, and would have been queued had that failed.
type Direct struct {
	Holder      string // names the call that wrote the record last
	Beat        int64  // rises while that call runs, and is 0 once it has ended
	Fingerprint []byte
	SentKey     []byte // the Idempotency-Key that the upstream got
	Paid        []byte // describes the stock that the order has, which a repeat need not take again
	Answer      Answer // its Status is 0 while the order is in doubt
}

// Prefix is how the record starts for as long as the same call holds it.
func (d *Direct) Prefix() []byte { return newWriter(32).text(d.Holder) }

// Encode returns the stored form.
func (d *Direct) Encode() []byte {
	return writer(d.Prefix()).number(d.Beat).bytes(d.Fingerprint).bytes(d.SentKey).bytes(d.Paid).answer(d.Answer)
}

// DecodeDirect reads [Earlier.Direct].
func DecodeDirect(record []byte) (Direct, error) {
	r := newReader(record)
	d := Direct{r.text(), r.number(), r.bytes(), r.bytes(), r.bytes(), r.answer()}
	return d, r.err
}
