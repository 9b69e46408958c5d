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
	atTotals       = 'z' // → totals
	atMetadata     = 't' // ID → metadata
	atRequest      = 'r' // ID → a waiting request
	atParked       = 'p' // ID → a dead letter
	atNote         = 'n' // ID → the answer, or why it is parked
	atLine         = 'l' // key → the next sequence number, and the length
	atSequence     = 'q' // the key's length, key, sequence number → ticket
	atIdentity     = 'i' // identity → ticket
	atSettlement   = 'd' // ID → ticket, receipt, sold
	atExpiry       = 'e' // time, ID → nothing
	atSent         = 's' // ID → a mark, while a request that holds stock may have reached the shop
	atDirect       = 'o' // identity → the time of its expiry, and a direct record
	atDirectExpiry = 'x' // time, identity → nothing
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
	fingerprint                 []byte
	repeatWindow                int64
	identityExpires             int64 // 0 if it lasts as long as the request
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
	tx := &zoneTx{Table: t, now: now}
	if record := t.Get(at(atTotals)); record != nil {
		r := newReader(record)
		tx.secret = r.bytes()
		tx.lastID = r.number()
		tx.waiting = r.number()
		tx.keys = r.number()
		tx.parked = r.number()
		tx.err = r.err
	} else {
		tx.secret = random(16)
	}
	if tx.err == nil {
		tx.sealer, tx.err = aes.NewCipher(tx.secret)
	}
	return tx
}

func (tx *zoneTx) close() error {
	totals := newWriter(48).bytes(tx.secret).number(tx.lastID).number(tx.waiting).number(tx.keys).number(tx.parked)
	tx.put(at(atTotals), totals)
	return tx.err
}

func random(n int) []byte {
	raw := make([]byte, n)
	_, _ = rand.Read(raw) // it never fails
	return raw
}

func (tx *zoneTx) put(key, value []byte) {
	if tx.err == nil {
		tx.err = tx.Put(key, value)
	}
}

func (tx *zoneTx) remove(keys ...[]byte) {
	for _, key := range keys {
		if tx.err == nil {
			tx.err = tx.Delete(key)
		}
	}
}

// seal makes a ticket that is as good as random, and still needs no index: it is the ID and a nonce, encrypted.
func (tx *zoneTx) seal(id int64) (t Ticket) {
	tx.sealer.Encrypt(t[:], binary.BigEndian.AppendUint64(random(8), uint64(id)))
	return t
}

func (tx *zoneTx) unseal(t Ticket) (id int64) {
	tx.sealer.Decrypt(t[:], t[:])
	return lastNumber(t[:])
}

// find returns metadata without a state if the ticket is unknown, or its time is up.
func (tx *zoneTx) find(t Ticket) metadata {
	if m := tx.metadata(tx.unseal(t)); m.ticket == t && (m.expires == 0 || m.expires > tx.now) {
		return m
	}
	return metadata{}
}

func (tx *zoneTx) metadata(id int64) metadata {
	r := newReader(tx.Get(at(atMetadata, id)))
	m := metadata{
		id: id, ticket: r.ticket(), state: State(r.text()), key: r.text(), sequence: r.number(), enqueued: r.number(),
		expires: r.number(), identity: r.bytes(), receipt: r.bytes(),
	}
	if r.more() {
		m.fingerprint = r.bytes()
		m.repeatWindow = r.number()
		m.identityExpires = r.number()
	}
	if r.err != nil || !slices.Contains([]State{Waiting, Parked, Done, Dropped}, m.state) {
		return tx.standIn(id)
	}
	return m
}

func (tx *zoneTx) save(m metadata) {
	w := newWriter(64).bytes(m.ticket[:]).text(string(m.state)).text(m.key)
	w = w.number(m.sequence).number(m.enqueued).number(m.expires).bytes(m.identity).bytes(m.receipt)
	w = w.bytes(m.fingerprint).number(m.repeatWindow).number(m.identityExpires)
	tx.put(at(atMetadata, m.id), w)
}

func identityAt(identity []byte) []byte { return append(at(atIdentity), identity...) }

// identify returns the ticket and fingerprint of an identity's request, if it has one.
func (tx *zoneTx) identify(identity []byte) Earlier {
	record := tx.Get(identityAt(identity))
	if len(identity) == 0 || record == nil {
		return Earlier{}
	}
	m := tx.find(ticketOf(record))
	if m.identityExpires != 0 && m.identityExpires <= tx.now {
		return Earlier{}
	}
	// Appending gives nil for a request that has no fingerprint.
	return Earlier{Ticket: m.ticket, Fingerprint: append([]byte(nil), m.fingerprint...)}
}

func lineAt(key string) []byte { return append(at(atLine), key...) }

func (tx *zoneTx) line(key string) (nextSequence, length int64) {
	if record := tx.Get(lineAt(key)); record != nil {
		r := newReader(record)
		nextSequence = r.number()
		length = r.number()
		tx.err = cmp.Or(tx.err, r.err)
	}
	return nextSequence, length
}

// join puts a request at the end of its line, and returns its position.
func (tx *zoneTx) join(m metadata, request []byte) int64 {
	sequence, length := tx.line(m.key)
	tx.waiting++
	if length == 0 {
		tx.keys++
	}
	m.state = Waiting
	m.sequence = sequence
	tx.save(m)
	tx.put(at(atRequest, m.id), request)
	tx.put(sequenceAt(m.key, sequence), m.ticket[:])
	tx.put(lineAt(m.key), newWriter(16).number(sequence+1).number(length+1))
	return length + 1
}

// withdraw takes a request out of its line, or from among the dead letters.
func (tx *zoneTx) withdraw(m metadata) (request []byte) {
	if m.state == Parked {
		tx.parked--
		request = tx.Get(at(atParked, m.id))
		tx.remove(at(atParked, m.id), at(atNote, m.id))
		return request
	}
	tx.waiting--
	request = tx.Get(at(atRequest, m.id))
	tx.remove(at(atRequest, m.id), sequenceAt(m.key, m.sequence))
	if sequence, length := tx.line(m.key); length > 1 {
		tx.put(lineAt(m.key), newWriter(16).number(sequence).number(length-1))
	} else {
		tx.keys--
		tx.remove(lineAt(m.key))
	}
	return request
}

func (tx *zoneTx) move(m metadata, to Transition) bool {
	if m.state != Waiting && m.state != Parked || m.state == to.State {
		return false
	}
	request := tx.withdraw(m)
	m.state = to.State
	switch to.State {
	case Waiting:
		tx.join(m, bytes.Clone(request))
		return true
	case Parked:
		tx.parked++
		tx.put(at(atParked, m.id), append([]byte{}, request...))
	default:
		if len(m.receipt) > 0 {
			tx.put(at(atSettlement, m.id), newWriter(64).bytes(m.ticket[:]).bytes(m.receipt).flag(to.Sold))
		}
		m.expires = tx.now + to.Keep.Milliseconds()
		m.receipt = nil
		if m.repeatWindow > 0 {
			m.identityExpires = tx.now + m.repeatWindow
		}
		tx.remove(at(atSent, m.id))
		tx.put(at(atExpiry, m.expires, m.id), []byte{})
	}
	tx.save(m)
	if to.Note != nil {
		tx.put(at(atNote, m.id), to.Note)
	}
	return true
}

// position may be too high while requests ahead have ended out of turn.
func (tx *zoneTx) position(m metadata) int64 {
	_, length := tx.line(m.key)
	for head := range tx.Prefixed(sequencesOf(m.key)) {
		length = min(length, m.sequence-lastNumber(head)+1)
		break
	}
	return length
}

func (tx *zoneTx) settlement(record []byte) Settlement {
	r := newReader(record)
	pending := Settlement{r.ticket(), bytes.Clone(r.bytes()), r.flag()}
	tx.err = cmp.Or(tx.err, r.err)
	return pending
}

// expired returns the keys of up to n expiries of a kind that have come.
func (tx *zoneTx) expired(kind byte, n int) (keys [][]byte) {
	for key := range tx.Prefixed(at(kind)) {
		if len(keys) == n || lastNumber(key[:9]) > tx.now {
			break
		}
		keys = append(keys, slices.Clone(key))
	}
	return keys
}

func (tx *zoneTx) forget(expiry []byte) {
	m := tx.metadata(lastNumber(expiry))
	// A later request may have taken the identity over.
	if key := identityAt(m.identity); bytes.Equal(tx.Get(key), m.ticket[:]) {
		tx.remove(key)
	}
	tx.remove(expiry, at(atMetadata, m.id), at(atNote, m.id))
}
