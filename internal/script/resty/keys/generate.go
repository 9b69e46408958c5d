package keys

import (
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"math/big"
)

const (
	minRSABits = 1024 // Go uses no smaller key
	// MaxPrimeBits bounds one test for a prime, which cannot be stopped.
	MaxPrimeBits = 4096
	// primeRounds of Miller-Rabin come on top of Baillie-PSW. FIPS 186-5 asks no more for a random candidate.
	primeRounds = 5
)

var one = big.NewInt(1)

// smallFactors is divisible by each odd prime below 1,000, and spares most candidates the slow test.
var smallFactors = productOfOddPrimes(1000)

func productOfOddPrimes(below int64) *big.Int {
	product := big.NewInt(1)
	for n := int64(3); n < below; n += 2 {
		if candidate := big.NewInt(n); new(big.Int).GCD(nil, nil, product, candidate).Cmp(one) == 0 {
			product.Mul(product, candidate)
		}
	}
	return product
}

// Generate makes a key of any type but RSA. Only EC needs a curve.
func Generate(t Type, curve Curve) (*Key, error) {
	switch t {
	case EC:
		return parsed(ecdsa.GenerateKey(curve.curve, rand.Reader))
	case X25519:
		return parsed(ecdh.X25519().GenerateKey(rand.Reader))
	case Ed25519:
		_, private, err := ed25519.GenerateKey(rand.Reader)
		return parsed(private, err)
	}
	return nil, unknownType(t)
}

// GenerateRSA makes a key. It calls check often, which may panic to stop it; rsa.GenerateKey could not be stopped.
func GenerateRSA(bits, exponent int, check func()) (*Key, error) {
	if bits < minRSABits || bits > 2*MaxPrimeBits {
		return nil, fmt.Errorf("bits out of range: edge makes RSA keys of %d to %d", minRSABits, 2*MaxPrimeBits)
	} else if exponent < 3 || exponent%2 == 0 {
		return nil, errors.New("the exponent must be odd, and 3 or more")
	}
	e := big.NewInt(int64(exponent))
	coprime := func(p *big.Int) bool { return new(big.Int).GCD(nil, nil, e, lessOne(p)).Cmp(one) == 0 }
	p := findPrime((bits+1)/2, coprime, check)
	q := findPrime(bits/2, coprime, check)
	order := new(big.Int).Mul(lessOne(p), lessOne(q))
	order.Div(order, new(big.Int).GCD(nil, nil, lessOne(p), lessOne(q)))
	return rsaPair(rsa.PublicKey{N: new(big.Int).Mul(p, q), E: exponent}, new(big.Int).ModInverse(e, order), p, q)
}

func lessOne(n *big.Int) *big.Int { return new(big.Int).Sub(n, one) }

// GeneratePrime makes a prime p. If it is to be safe, (p-1)/2 is one too. check is as for [GenerateRSA].
func GeneratePrime(bits int, safe bool, check func()) (*big.Int, error) {
	if bits < 2 || safe && bits < 6 || bits > MaxPrimeBits {
		return nil, fmt.Errorf("bits too small, or more than %d", MaxPrimeBits)
	}
	return findPrime(bits, func(p *big.Int) bool { return !safe || isPrime(new(big.Int).Rsh(p, 1)) }, check), nil
}

func findPrime(bits int, suits func(*big.Int) bool, check func()) *big.Int {
	random := make([]byte, (bits+7)/8)
	for candidate := new(big.Int); ; {
		check()
		_, _ = rand.Read(random) // it never fails
		candidate.SetBytes(random).Rsh(candidate, uint(8*len(random)-bits))
		// With two high bits, a product of two such primes has all the bits of both.
		candidate.SetBit(candidate, bits-1, 1).SetBit(candidate, bits-2, 1).SetBit(candidate, 0, 1)
		if !hasSmallFactor(candidate) && suits(candidate) && isPrime(candidate) {
			return candidate
		}
	}
}

func hasSmallFactor(n *big.Int) bool {
	return !n.IsInt64() && new(big.Int).GCD(nil, nil, n, smallFactors).Cmp(one) != 0
}

func isPrime(n *big.Int) bool { return !hasSmallFactor(n) && n.ProbablyPrime(primeRounds) }
