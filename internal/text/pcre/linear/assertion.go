package linear

// Assertion is a condition on a position in the subject, or a set of them.
type Assertion uint16

// The assertions, with their spelling in PCRE.
const (
	TextStart      Assertion = 1 << iota // \A
	SearchStart                          // \G
	LineStart                            // (?m)^
	TextEnd                              // \z
	LastLineEnd                          // \Z and $
	LineEnd                              // (?m)$
	WordEdge                             // \b
	NoWordEdge                           // \B
	CharacterStart                       // not inside a UTF-8 sequence
)

// neighbor is as much as assertions need to know of the byte on one side of a position.
type neighbor uint8

const (
	noByte neighbor = iota
	newline
	lastNewline // it ends the subject, and follows the position
	wordByte
	continuationByte
	otherByte
	neighbors
)

var (
	wordBytes         = setOf("09AZ__az")
	continuationBytes = setOf("\x80\xbf")
)

func neighborOf(c byte) neighbor {
	switch {
	case wordBytes.has(c):
		return wordByte
	case c == '\n':
		return newline
	case continuationBytes.has(c):
		return continuationByte
	}
	return otherByte
}

// context is what lies before a position.
type context struct {
	before      neighbor
	searchStart bool
}

// holds reports whether a is true between c and after.
func (a Assertion) holds(c context, after neighbor) bool {
	switch a {
	case TextStart:
		return c.before == noByte
	case SearchStart:
		return c.searchStart
	case LineStart:
		return c.before == noByte || c.before == newline && after != noByte
	case TextEnd:
		return after == noByte
	case LastLineEnd:
		return after == noByte || after == lastNewline
	case LineEnd:
		return after == noByte || after == lastNewline || after == newline
	case CharacterStart:
		return after != continuationByte
	}
	return ((c.before == wordByte) != (after == wordByte)) == (a == WordEdge)
}

// input is a subject, and where its search began.
type input struct {
	subject string
	from    int
}

func (in input) context(at int) context {
	if at == 0 {
		return context{noByte, true}
	}
	return context{neighborOf(in.subject[at-1]), at == in.from}
}

func (in input) after(at int) neighbor {
	switch {
	case at == len(in.subject):
		return noByte
	case in.subject[at:] == "\n":
		return lastNewline
	}
	return neighborOf(in.subject[at])
}

func (in input) satisfies(a Assertion, at int) bool { return a.holds(in.context(at), in.after(at)) }
