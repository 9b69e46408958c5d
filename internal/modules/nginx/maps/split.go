package maps

import (
	"encoding/binary"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// share is the hashes below a bound.
type share struct {
	bound uint64
	value []byte
}

var percentage = regexp.MustCompile(`^(\d+|\d*\.\d{1,2})%$`)

var splitClients = &plugin.Directive[plugin.Var]{
	Spec: plugin.Spec{
		Name: "split_clients", In: plugin.HTTP, Args: plugin.Exactly(2), Body: plugin.TableBody, Repeat: true,
		Syntax: "KEY $VARIABLE { PERCENT% | * VALUE; … }",
		Help:   "Defines a variable by a hash of KEY. Each key gets the value that nginx gives it.",
	},
	Parse: func(s *plugin.Statement) (plugin.Var, error) {
		key, err := s.Template(s.Args[0])
		if err != nil {
			return nil, err
		}
		var shares []share
		var bound, total uint64
		for _, row := range s.Rows {
			if len(row.Args) != 1 || row.Name != "*" && !percentage.MatchString(row.Name) {
				return nil, row.Errorf("invalid share %q, expected a percentage or * and one value", row.Name)
			}
			percent, _ := strconv.ParseFloat(strings.TrimSuffix(row.Name, "%"), 64) // 0 for "*"
			hundredths := uint64(math.Round(min(percent, 101) * 100))
			bound = bound + hundredths*math.MaxUint32/10000
			total = total + hundredths
			if total > 10000 {
				return nil, row.Errorf("the shares add up to more than 100%%")
			}
			if hundredths == 0 && row.Name != "*" || bound > math.MaxUint32 {
				return nil, row.Errorf("invalid percent value %q: no key would get it", row.Name)
			}
			if row.Name == "*" {
				bound = math.MaxUint32 + 1
			}
			shares = append(shares, share{bound, []byte(row.Args[0])})
		}
		return define(s, plugin.Variable{Cached: true, Get: func(r plugin.Request) []byte {
			hash := uint64(murmur2(key.Eval(r)))
			for _, share := range shares {
				if hash < share.bound {
					return share.value
				}
			}
			return []byte{}
		}}, chosenBy(&modapi.Subject{Template: key}))
	},
}

// murmur2 is MurmurHash2 with the seed 0.
func murmur2(data []byte) uint32 {
	const m = 0x5bd1e995
	hash := uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		k := binary.LittleEndian.Uint32(data) * m
		hash = hash*m ^ (k^k>>24)*m
	}
	if len(data) > 0 {
		var tail [4]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint32(tail[:])) * m
	}
	hash = (hash ^ hash>>13) * m
	return hash ^ hash>>15
}
