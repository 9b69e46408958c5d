package openssl

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/resty/class"
)

// identifier is an object identifier, with OpenSSL's number and its short and long names.
type identifier struct {
	nid              int
	oid, short, long string
}

func (id identifier) table() *lua.LTable {
	t := luavm.NewTable(0, 5)
	luavm.SetField(t, "nid", lua.LNumber(id.nid))
	luavm.SetField(t, "id", lua.LString(id.oid))
	luavm.SetField(t, "sn", lua.LString(id.short))
	luavm.SetField(t, "ln", lua.LString(id.long))
	return t
}

var attributes = []identifier{
	{13, "2.5.4.3", "CN", "commonName"},
	{100, "2.5.4.4", "SN", "surname"},
	{105, "2.5.4.5", "serialNumber", "serialNumber"},
	{14, "2.5.4.6", "C", "countryName"},
	{15, "2.5.4.7", "L", "localityName"},
	{16, "2.5.4.8", "ST", "stateOrProvinceName"},
	{660, "2.5.4.9", "street", "streetAddress"},
	{17, "2.5.4.10", "O", "organizationName"},
	{18, "2.5.4.11", "OU", "organizationalUnitName"},
	{106, "2.5.4.12", "title", "title"},
	{860, "2.5.4.15", "businessCategory", "businessCategory"},
	{661, "2.5.4.17", "postalCode", "postalCode"},
	{99, "2.5.4.42", "GN", "givenName"},
	{48, "1.2.840.113549.1.9.1", "emailAddress", "emailAddress"},
	{458, "0.9.2342.19200300.100.1.1", "UID", "userId"},
	{391, "0.9.2342.19200300.100.1.25", "DC", "domainComponent"},
}

// findAttribute takes any of an attribute's names.
func findAttribute(name string) (identifier, bool) {
	for _, id := range attributes {
		if name == id.oid || name == id.short || name == id.long {
			return id, true
		}
	}
	return identifier{0, name, "UNDEF", "undefined"}, false
}

// alternativeKinds is by the tag in a GeneralName (RFC 5280, 4.2.1.6).
var alternativeKinds = []string{"OtherName", "email", "DNS", "X400", "DirName", "EdiParty", "URI", "IP", "RID"}

var subjectAltName = asn1.ObjectIdentifier{2, 5, 29, 17}

// nameEntry is an attribute of a subject or an issuer, or an alternative name.
type nameEntry struct {
	id    identifier
	text  string
	value lua.LValue
}

type nameList []nameEntry

func pushName(l *lua.LState, name pkix.Name) int {
	var list nameList
	for _, attribute := range name.Names {
		id, _ := findAttribute(attribute.Type.String())
		text := fmt.Sprint(attribute.Value)
		value := id.table()
		luavm.SetField(value, "blob", lua.LString(text))
		list = append(list, nameEntry{id, text, value})
	}
	return list.push(l)
}

func (c certificate) alternativeNames(l *lua.LState) int {
	i := slices.IndexFunc(c.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(subjectAltName) })
	if i < 0 {
		return bind.Push(l, lua.LNil)
	}
	var names []asn1.RawValue
	if _, err := asn1.Unmarshal(c.Extensions[i].Value, &names); err != nil {
		return fail(l, "x509:get_subject_alt_name", err)
	}
	var list nameList
	for _, name := range names {
		if name.Class != asn1.ClassContextSpecific || name.Tag >= len(alternativeKinds) {
			return bind.Fail(l, "x509:get_subject_alt_name: unknown type")
		}
		kind := alternativeKinds[name.Tag]
		text := kind + ":<unsupported>"
		switch kind {
		case "email", "DNS", "URI":
			text = string(name.Bytes)
		case "IP":
			text = net.IP(name.Bytes).String()
		}
		list = append(list, nameEntry{identifier{short: kind}, text, lua.LString(text)})
	}
	return list.push(l)
}

// push makes a userdata, so that pairs, which knows no __pairs, raises an error and does not find the list empty.
func (list nameList) push(l *lua.LState) int {
	count := func(l *lua.LState) int { return bind.Push(l, lua.LNumber(len(list))) }
	members := bind.Table(l, bind.Functions{
		"all": list.all, "each": list.each, "find": list.find, "tostring": list.text, "count": count,
	})
	for i, entry := range list {
		if entry.id.oid == "" { // alternative names have indexes
			pair := luavm.NewTable(2, 0)
			luavm.Append(pair, lua.LString(entry.id.short))
			luavm.Append(pair, entry.value)
			luavm.Set(members, i+1, pair)
		}
	}
	object := class.Wrap(list)
	object.Metatable = luavm.SetFuncs(l, class.Metatable(members), bind.Functions{"__tostring": list.text, "__len": count})
	return bind.Push(l, object)
}

func (list nameList) all(l *lua.LState) int {
	t := luavm.NewTable(0, len(list))
	for _, entry := range list {
		luavm.SetField(t, entry.id.short, entry.value)
	}
	return bind.Push(l, t)
}

func (list nameList) each(l *lua.LState) int {
	return bind.Push(l, l.NewFunction(func(l *lua.LState) int {
		if len(list) == 0 {
			return 0
		}
		entry := list[0]
		list = list[1:]
		return bind.Push(l, lua.LString(entry.id.short), entry.value)
	}))
}

// find returns the next attribute of a name after a position, and its own position.
func (list nameList) find(l *lua.LState) int {
	name := bind.CheckText(l, 2)
	id, known := findAttribute(name)
	if !known && strings.Trim(name, "0123456789.") != "" {
		return bind.Push(l, lua.LNil, lua.LNil, lua.LString("x509.name:find: invalid NID text "+name))
	}
	for i := max(class.Int(bind.OptNumber(l, 3, 0)), 0); i < len(list); i++ {
		if list[i].id == id {
			return bind.Push(l, list[i].value, lua.LNumber(i+1))
		}
	}
	return bind.Push(l, lua.LNil)
}

func (list nameList) text(l *lua.LState) int {
	var parts []string
	for _, entry := range list {
		parts = append(parts, entry.id.short+"="+entry.text)
	}
	slices.Sort(parts)
	return bind.Push(l, lua.LString(strings.Join(parts, "/")))
}
