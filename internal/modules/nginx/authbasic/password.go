package authbasic

import (
	"crypto/sha1"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/GehirnInc/crypt"
	_ "github.com/GehirnInc/crypt/apr1_crypt" // each registers its kind of hash
	_ "github.com/GehirnInc/crypt/md5_crypt"
	_ "github.com/GehirnInc/crypt/sha256_crypt"
	_ "github.com/GehirnInc/crypt/sha512_crypt"
	"golang.org/x/crypto/bcrypt"
)

// maxPassword bounds the work of a hash, which for SHA crypt grows with the square of the length.
const maxPassword = 512

var (
	errNoUser   = errors.New("not found")
	errMismatch = errors.New("password mismatch")
	errScheme   = errors.New("the hash is of a kind that edge does not know; make it again with htpasswd -B")
)

// entries yields each user and hash.
func entries(users string) iter.Seq2[string, string] {
	return func(yield func(user, hash string) bool) {
		for line := range strings.SplitSeq(users, "\n") {
			fields := strings.SplitN(line, ":", 3)
			if len(fields) > 1 && !strings.HasPrefix(line, "#") && !yield(fields[0], fields[1]) {
				return
			}
		}
	}
}

func verify(users, user string, password []byte) error {
	for name, hash := range entries(users) {
		if name == user {
			return compare(hash, password)
		}
	}
	return errNoUser
}

func known(hash string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(hash, prefix) }
	return slices.ContainsFunc([]string{"{PLAIN}", "{SHA}", "{SSHA}", "$2"}, hasPrefix) ||
		crypt.IsHashSupported(hash) || isDES(hash)
}

func compare(hash string, password []byte) error {
	var same bool
	switch scheme, stored, _ := strings.Cut(hash, "}"); {
	case len(password) > maxPassword:
	case scheme == "{PLAIN":
		same = subtle.ConstantTimeCompare([]byte(stored), password) == 1
	case scheme == "{SHA" || scheme == "{SSHA":
		if decoded, _ := base64.StdEncoding.DecodeString(stored); len(decoded) >= sha1.Size {
			sum := sha1.Sum(slices.Concat(password, decoded[sha1.Size:]))
			same = subtle.ConstantTimeCompare(decoded[:sha1.Size], sum[:]) == 1
		}
	case strings.HasPrefix(hash, "$2"):
		same = bcrypt.CompareHashAndPassword([]byte(hash), password) == nil
	case crypt.IsHashSupported(hash):
		same = crypt.NewFromHash(hash).Verify(hash, password) == nil
	case isDES(hash):
		same = subtle.ConstantTimeCompare(desCrypt(hash, password), []byte(hash)) == 1
	default:
		return errScheme
	}
	if !same {
		return errMismatch
	}
	return nil
}
