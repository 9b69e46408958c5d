package queue

import (
	"bytes"

	"github.com/edge/edge/plugin"
)

// Request is a call to make later.
type Request struct {
	Location   string // the location whose proxy settings it goes by
	Client     string // its address and port
	BalanceKey []byte
	Close      bool   // its connection cannot be used again
	Head, Body []byte // as they are sent
	Unanswered bool   // a direct call was sent before it was stored, and got no answer
}

// Encode returns the stored form.
func (r Request) Encode() []byte {
	w := newWriter(len(r.Location) + len(r.Head) + len(r.Body) + 64)
	w = w.text(r.Location).text(r.Client).bytes(r.BalanceKey).flag(r.Close).bytes(r.Head).bytes(r.Body)
	if r.Unanswered {
		w = w.flag(true)
	}
	return w
}

func decodeRequest(record []byte) (Request, error) {
	r := newReader(record)
	request := Request{r.text(), r.text(), r.bytes(), r.flag(), r.bytes(), r.bytes(), false}
	request.Unanswered = len(r.rest) > 0 && r.flag()
	return request, r.err
}

// Line returns the parts of the request line.
func (r Request) Line() (method string, target []byte) {
	first, rest, _ := bytes.Cut(r.Head, []byte(" "))
	target, _, _ = bytes.Cut(rest, []byte(" "))
	return string(first), target
}

// Answer is an upstream's response.
type Answer struct {
	Location string // of its request
	Status   int
	Fields   []plugin.Field
	Body     []byte
}

func (a Answer) encode() []byte {
	w := newWriter(len(a.Body) + 256).text(a.Location).number(int64(a.Status)).number(int64(len(a.Fields)))
	for _, f := range a.Fields {
		w = w.bytes(f.Name).bytes(f.Value)
	}
	return w.bytes(a.Body)
}

// DecodeAnswer reads [Status.Answer].
func DecodeAnswer(record []byte) (Answer, error) {
	r := newReader(record)
	a := Answer{Location: r.text(), Status: int(r.number())}
	for n := r.number(); n > 0 && r.err == nil; n-- {
		a.Fields = append(a.Fields, plugin.Field{Name: r.bytes(), Value: r.bytes()})
	}
	a.Body = r.bytes()
	return a, r.err
}

// deadLetterCause is why a request is parked.
type deadLetterCause struct {
	method, path, cause string
	tries               int
}

func (c deadLetterCause) encode() []byte {
	return newWriter(64).text(c.method).text(c.path).text(c.cause).number(int64(c.tries))
}

func decodeDeadLetterCause(record []byte) deadLetterCause {
	r := newReader(record)
	return deadLetterCause{r.text(), r.text(), r.text(), int(r.number())}
}
