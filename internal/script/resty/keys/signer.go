package keys

import "crypto"

// Signer returns the private key; false if there is none, or it cannot sign.
func (k *Key) Signer() (crypto.Signer, bool) {
	signer, ok := k.private.(crypto.Signer)
	return signer, ok
}
