package httpmsg

// NameFilter is a Bloom filter of field names. A browser sends twenty fields, and most are on no list: the filter
// says so by a name's length and first letter, without comparing it with each name of the list.
type NameFilter [4]uint64

// FilterOf returns a filter that has the names of all the lists.
func FilterOf(lists ...[]string) (f NameFilter) {
	for _, names := range lists {
		for _, name := range names {
			f.Add([]byte(name))
		}
	}
	return f
}

// Add adds a name, in any case.
func (f *NameFilter) Add(name []byte) {
	bit := filterBit(name)
	f[bit/64] |= 1 << (bit % 64)
}

// MayHave reports false only for a name that has not been added.
func (f *NameFilter) MayHave(name []byte) bool {
	bit := filterBit(name)
	return f[bit/64]&(1<<(bit%64)) != 0
}

// filterBit takes all that is no letter for the same, as a gateway does with "-" and "_".
func filterBit(name []byte) uint8 {
	if len(name) == 0 {
		return 0
	}
	return uint8(len(name))*27 + min((name[0]|0x20)-'a', 26)
}
