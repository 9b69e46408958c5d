package tlsconf

import (
	"cmp"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// attributeNames are OpenSSL's short names.
var attributeNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.4": "SN", "2.5.4.5": "serialNumber", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST",
	"2.5.4.9":  "street",
	"2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "title", "2.5.4.13": "description", "2.5.4.15": "businessCategory",
	"2.5.4.17": "postalCode", "2.5.4.41": "name", "2.5.4.42": "GN", "2.5.4.43": "initials", "2.5.4.46": "dnQualifier",
	"2.5.4.65": "pseudonym", "2.5.4.97": "organizationIdentifier", "1.2.840.113549.1.9.1": "emailAddress",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

// attributes spells each part of a name in DER. Go's own spelling reorders the parts, and lacks most of their names.
func attributes(der []byte, reversed bool, escape func(value string, i int) string) (parts []string) {
	var name pkix.RDNSequence
	_, _ = asn1.Unmarshal(der, &name) // the certificate was parsed
	for _, set := range name {
		var members []string
		for _, attribute := range set {
			kind := attribute.Type.String()
			value := fmt.Sprint(attribute.Value)
			text := []byte(cmp.Or(attributeNames[kind], kind) + "=")
			for i := range len(value) {
				text = append(text, escape(value, i)...)
			}
			members = append(members, string(text))
		}
		if reversed {
			slices.Reverse(members)
		}
		parts = append(parts, strings.Join(members, "+"))
	}
	if reversed {
		slices.Reverse(parts)
	}
	return parts
}

// Name spells a subject or an issuer as OpenSSL does for RFC 2253.
func Name(der []byte) string {
	return strings.Join(attributes(der, true, func(value string, i int) string {
		switch c := value[i]; {
		case c < ' ' || c > '~':
			return fmt.Sprintf(`\%02X`, c)
		case strings.IndexByte(`,+"\<>;`, c) >= 0, i == 0 && c == '#', c == ' ' && (i == 0 || i == len(value)-1):
			return `\` + value[i:i+1]
		}
		return value[i : i+1]
	}), ",")
}

// LegacyName spells one as "/C=DE/CN=shop".
func LegacyName(der []byte) string {
	return "/" + strings.Join(attributes(der, false, func(value string, i int) string {
		switch c := value[i]; {
		case c < ' ' || c > '~':
			return fmt.Sprintf(`\x%02X`, c)
		case c == '/' || c == '+':
			return `\` + value[i:i+1]
		}
		return value[i : i+1]
	}), "/")
}
