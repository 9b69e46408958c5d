package queue

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"slices"

	"github.com/edge/edge/internal/storage/statedb"
)

// The first byte of a key in a zone's table. An ID counts the zone's requests, so nearly all writes go to the ends of
// ranges.
const (
	atTotals     = 'z' // → totals
	atMetadata   = 't' // ID → card
	atRequest    = 'r' // ID → a waiting request
	atParked     = 'p' // ID → a parked request
	atNote       = 'n' // ID → the answer, or why it is parked
	atLine       = 'l' // key → the next turn, and the length
	atSequence   = 'q' // the key's length, key, turn → ticket
	atIdentity   = 'i' // identity → ticket
	atSettlement = 'd' // ID → ticket, receipt, sold
	atExpiry     = 'e' // time, ID → nothing
)

func at(kind byte, numbers ...int64) []byte {
	key := append(make([]byte, 0, 17), kind)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, uint64(n))
	}
	return key
}

func lastNumber(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[len(key)-8:])) }

func sequencesOf(key string) []byte { return append(at(atSequence, int64(len(key))), key...) }

func sequenceAt(key string, sequence int64) []byte {
	return binary.BigEndian.AppendUint64(sequencesOf(key), uint64(sequence))
}

// metadata is what is known of one request. Its times are in Unix milliseconds.
type metadata struct {
	id                          int64
	ticket                      Ticket
	state                       State
	key                         string
	sequence, enqueued, expires int64
	identity, receipt           []byte
}

// zoneTx is a zone's table during one transaction. It keeps its first error, and then writes nothing.
type zoneTx struct {
	statedb.Table
	err    error
	now    int64
	sealer cipher.Block

	secret                        []byte
	lastID, waiting, keys, parked int64
}

func openZoneTx(t statedb.Table, now int64) *zoneTx {
	b := &zoneTx{Table: t, now: now}
	if record := t.Get(at(atTotals)); record != nil {
		r := newReader(record)
		b.secret = r.bytes()
		b.lastID = r.number()
		b.waiting = r.number()
		b.keys = r.number()
		b.parked = r.number()
		b.err = r.err
	} else {
		b.secret = random(16)
	}
	if b.err == nil {
		b.sealer, b.err = aes.NewCipher(b.secret)
	}
	return b
}

func (b *zoneTx) close() error {
	b.put(at(atTotals), newWriter(48).bytes(b.secret).number(b.lastID).number(b.waiting).number(b.keys).
		number(b.parked))
	return b.err
}

func random(n int) []byte {
	raw := make([]byte, n)
	_, _ = rand.Read(raw) // it never fails
	return raw
}

func (b *zoneTx) put(key, value []byte) {
	if b.err == nil {
		b.err = b.Put(key, value)
	}
}

func (b *zoneTx) remove(keys ...[]byte) {
	for _, key := range keys {
		if b.err == nil {
			b.err = b.Delete(key)
		}
	}
}

// seal makes a ticket that is as good as random, and still needs no index: it is the ID and a nonce, encrypted.
func (b *zoneTx) seal(id int64) (t Ticket) {
	b.sealer.Encrypt(t[:], binary.BigEndian.AppendUint64(random(8), uint64(id)))
	return t
}

func (b *zoneTx) unseal(t Ticket) (id int64) {
	b.sealer.Decrypt(t[:], t[:])
	return lastNumber(t[:])
}

// find returns a card without a state if the ticket is unknown, or its time is up.
func (b *zoneTx) find(t Ticket) metadata {
	if c := b.metadata(b.unseal(t)); c.ticket == t && (c.expires == 0 || c.expires > b.now) {
		return c
	}
	return metadata{}
}

func (b *zoneTx) metadata(id int64) metadata {
	record := b.Get(at(atMetadata, id))
	if record == nil {
		return metadata{}
	}
	r := newReader(record)
	c := metadata{id, r.ticket(), State(r.text()), r.text(), r.number(), r.number(), r.number(), r.bytes(), r.bytes()}
	b.err = cmp.Or(b.err, r.err)
	return c
}

func (b *zoneTx) save(c metadata) {
	w := newWriter(64).bytes(c.ticket[:]).text(string(c.state)).text(c.key)
	b.put(at(atMetadata, c.id), w.number(c.sequence).number(c.enqueued).number(c.expires).bytes(c.identity).
		bytes(c.receipt))
}

func identityAt(identity []byte) []byte { return append(at(atIdentity), identity...) }

func (b *zoneTx) identify(identity []byte) Ticket {
	if record := b.Get(identityAt(identity)); len(identity) > 0 && record != nil {
		return b.find(Ticket(record)).ticket
	}
	return Ticket{}
}

func lineAt(key string) []byte { return append(at(atLine), key...) }

func (b *zoneTx) line(key string) (nextSequence, length int64) {
	if record := b.Get(lineAt(key)); record != nil {
		r := newReader(record)
		nextSequence = r.number()
		length = r.number()
		b.err = cmp.Or(b.err, r.err)
	}
	return nextSequence, length
}

// join puts a request at the end of its line, and returns its position.
func (b *zoneTx) join(c metadata, request []byte) int64 {
	sequence, length := b.line(c.key)
	b.waiting++
	if length == 0 {
		b.keys++
	}
	c.state = Waiting
	c.sequence = sequence
	b.save(c)
	b.put(at(atRequest, c.id), request)
	b.put(sequenceAt(c.key, sequence), c.ticket[:])
	b.put(lineAt(c.key), newWriter(16).number(sequence+1).number(length+1))
	return length + 1
}

// withdraw takes a request out of its line, or from among the parked.
func (b *zoneTx) withdraw(c metadata) (request []byte) {
	if c.state == Parked {
		b.parked--
		request = b.Get(at(atParked, c.id))
		b.remove(at(atParked, c.id), at(atNote, c.id))
		return request
	}
	b.waiting--
	request = b.Get(at(atRequest, c.id))
	b.remove(at(atRequest, c.id), sequenceAt(c.key, c.sequence))
	if sequence, length := b.line(c.key); length > 1 {
		b.put(lineAt(c.key), newWriter(16).number(sequence).number(length-1))
	} else {
		b.keys--
		b.remove(lineAt(c.key))
	}
	return request
}

func (b *zoneTx) move(c metadata, to Transition) bool {
	if c.state != Waiting && c.state != Parked || c.state == to.State {
		return false
	}
	request := b.withdraw(c)
	c.state = to.State
	switch to.State {
	case Waiting:
		b.join(c, bytes.Clone(request))
		return true
	case Parked:
		b.parked++
		b.put(at(atParked, c.id), bytes.Clone(request))
	default:
		if len(c.receipt) > 0 {
			b.put(at(atSettlement, c.id), newWriter(64).bytes(c.ticket[:]).bytes(c.receipt).flag(to.Sold))
		}
		c.expires = b.now + to.Keep.Milliseconds()
		c.receipt = nil
		b.put(at(atExpiry, c.expires, c.id), []byte{})
	}
	b.save(c)
	if to.Note != nil {
		b.put(at(atNote, c.id), to.Note)
	}
	return true
}

// position may be too high while requests ahead have ended out of turn.
func (b *zoneTx) position(c metadata) int64 {
	_, length := b.line(c.key)
	for head := range b.Prefixed(sequencesOf(c.key)) {
		length = min(length, c.sequence-lastNumber(head)+1)
		break
	}
	return length
}

func (b *zoneTx) settlement(record []byte) Settlement {
	r := newReader(record)
	d := Settlement{r.ticket(), bytes.Clone(r.bytes()), r.flag()}
	b.err = cmp.Or(b.err, r.err)
	return d
}

// expired returns the keys of up to n expiries that have come.
func (b *zoneTx) expired(n int) (keys [][]byte) {
	for key := range b.Prefixed(at(atExpiry)) {
		if len(keys) == n || lastNumber(key[:9]) > b.now {
			break
		}
		keys = append(keys, slices.Clone(key))
	}
	return keys
}

func (b *zoneTx) forget(expiry []byte) {
	c := b.metadata(lastNumber(expiry))
	// A later request may have taken the identity over.
	if key := identityAt(c.identity); bytes.Equal(b.Get(key), c.ticket[:]) {
		b.remove(key)
	}
	b.remove(expiry, at(atMetadata, c.id), at(atNote, c.id))
}
