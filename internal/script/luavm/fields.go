package luavm

import lua "github.com/yuin/gopher-lua"

// Fields makes a table of headers or arguments. A name that is repeated has the list of its values.
type Fields struct {
	table  *table
	recent *recentFields
	lower  bool
}

// NewFields begins a table with room for so many names, which it may put in lower case.
func NewFields(l *lua.LState, count int, lower bool) Fields {
	return Fields{newTable(0, count), &threadOf(l).vm.recentFields[oneIf(lower)], lower}
}

// Table returns what has been added.
func (f Fields) Table() *lua.LTable { return f.table.public() }

// Add copies a name and its value.
func (f Fields) Add(name, text []byte) {
	field := f.find(name)
	v := field.last
	if v.isNil() || v.text() != string(text) {
		v = copyString(text)
	}
	if len(text) <= maxShortString {
		field.last = v
	}
	f.add(field.key, v)
}

// AddTrue adds a name that has no value.
func (f Fields) AddTrue(name []byte) { f.add(f.find(name).key, booleanValue(true)) }

func (f Fields) add(key, v value) {
	switch e := f.table.find(key, anyKey); {
	case e == nil:
		f.table.addEntry(key, v)
	case e.value.isTable():
		list := e.value.table()
		list.setItem(list.length()+1, v)
	default:
		list := newTable(2, 0)
		list.array = append(list.array, e.value, v)
		e.value = tableValue(list)
	}
}

// recentFields remembers short names, and the last short value of each. Most are the same from one request to the
// next, and then take no allocation and no hash. A name is in one of a pair of places, the newer first.
type recentFields [128][2]recentField

type recentField struct {
	name      string // as it was sent
	key, last value
}

func (f Fields) find(name []byte) *recentField {
	size := len(name)
	if size == 0 || size > maxShortString {
		return new(f.newField(name))
	}
	sample := uint32(name[0]) | uint32(name[size/2])<<8 | uint32(name[max(size-2, 0)])<<16 | uint32(name[size-1])<<24
	pair := &f.recent[(sample+uint32(size))*0x9e3779b1>>25] // Fibonacci hashing
	for i := range pair {
		if pair[i].name == string(name) {
			return &pair[i]
		}
	}
	pair[1] = pair[0]
	pair[0] = f.newField(name)
	return &pair[0]
}

func (f Fields) newField(name []byte) recentField {
	key := copyString(name)
	sent := key.text()
	if f.lower {
		lowered := append(make([]byte, 0, maxShortString), name...)
		for i, c := range lowered {
			lowered[i] = lower(c)
		}
		key = copyString(lowered)
	}
	return recentField{name: sent, key: key.asKey()}
}
