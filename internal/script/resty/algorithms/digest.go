// Package algorithms is the digests, ciphers and key derivations of the Lua libraries, under OpenSSL's names and with
// its results. It knows nothing of Lua.
//
// A function that can run long takes a check, which it calls often, and which may panic to stop it.
package algorithms

import (
	"crypto"
	_ "crypto/md5" // these register their digests
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"fmt"
	"strings"

	_ "golang.org/x/crypto/blake2b" // and so do these
	_ "golang.org/x/crypto/blake2s"
)

var digests = map[string]crypto.Hash{
	"md5": crypto.MD5, "sha1": crypto.SHA1,
	"sha224": crypto.SHA224, "sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512,
	"sha512-224": crypto.SHA512_224, "sha512-256": crypto.SHA512_256,
	"sha3-224": crypto.SHA3_224, "sha3-256": crypto.SHA3_256, "sha3-384": crypto.SHA3_384, "sha3-512": crypto.SHA3_512,
	"blake2b512": crypto.BLAKE2b_512, "blake2s256": crypto.BLAKE2s_256,
}

var digestSpellings = strings.NewReplacer("rsa-", "", "sha2-", "sha", "sha-", "sha", "/", "-")

// Digest finds a digest by one of its names, such as sha256, SHA2-256 or RSA-SHA256.
func Digest(name string) (crypto.Hash, error) {
	digest, found := digests[name]
	if !found {
		digest, found = digests[digestSpellings.Replace(strings.ToLower(name))]
	}
	if !found {
		return 0, fmt.Errorf("invalid digest type %q", name)
	}
	return digest, nil
}

// Sum returns the digest of data.
func Sum(digest crypto.Hash, data []byte) []byte {
	h := digest.New()
	h.Write(data)
	return h.Sum(nil)
}
