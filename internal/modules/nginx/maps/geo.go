package maps

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/cidr"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

type geo struct {
	source    plugin.Template // nil for the client's address
	proxies   cidr.Proxies
	ranges    bool
	values    map[netip.Prefix][]byte
	lengths   []int // of the networks, ascending
	otherwise []byte
}

var geoBlock = &plugin.Directive[plugin.Var]{
	Spec: plugin.Spec{
		Name: "geo", In: plugin.HTTP, Args: plugin.Between(1, 2), Body: plugin.TableBody, Repeat: true,
		Syntax: "[$ADDRESS] $VARIABLE { NETWORK | default VALUE; ranges; delete NETWORK; proxy NETWORK; " +
			"proxy_recursive; … }",
		Help: "Defines a variable by the smallest network that holds the address.",
	},
	Parse: func(s *plugin.Statement) (_ plugin.Var, err error) {
		g := &geo{values: map[netip.Prefix][]byte{}, otherwise: []byte{}}
		if len(s.Args) == 2 {
			g.source, err = s.Template(s.Args[0])
			if err != nil {
				return nil, err
			}
		}
		for _, row := range s.Rows {
			if err := g.add(row.Name, row.Args); err != nil {
				return nil, row.Errorf("%w", err)
			}
		}
		for network := range g.values {
			g.lengths = append(g.lengths, network.Bits())
		}
		slices.Sort(g.lengths)
		g.lengths = slices.Clone(slices.Compact(g.lengths))
		return define(s, plugin.Variable{Get: g.get, Cached: true}, chosenBy(&modapi.Subject{Template: g.source}))
	},
}

func (g *geo) add(key string, args []string) error {
	switch {
	case len(args) == 0 && key == "ranges":
		g.ranges = true
		if len(g.values) > 0 {
			return errors.New(`"ranges" must be the first row`)
		}
	case len(args) == 0 && key == "proxy_recursive":
		g.proxies.Recursive = true
	case len(args) != 1:
		return fmt.Errorf("the geo row %q needs exactly one value", key)
	case key == "default":
		g.otherwise = []byte(args[0])
	case key == "proxy":
		network, err := cidr.Parse(args[0])
		g.proxies.Trusted = append(g.proxies.Trusted, network)
		return err
	case key == "delete":
		covered, err := g.parse(args[0])
		for _, network := range covered {
			delete(g.values, network)
		}
		return err
	default:
		covered, err := g.parse(key)
		for _, network := range covered {
			g.values[network] = []byte(args[0])
		}
		return err
	}
	return nil
}

// parse returns a range as the largest networks that make it up.
func (g *geo) parse(text string) (covered []netip.Prefix, err error) {
	if !g.ranges {
		network, err := cidr.Parse(text)
		return []netip.Prefix{network}, err
	}
	from, to, _ := strings.Cut(text, "-")
	first, firstErr := netip.ParseAddr(from)
	last, lastErr := netip.ParseAddr(to)
	if errors.Join(firstErr, lastErr) != nil || !first.Is4() || !last.Is4() || last.Less(first) {
		return nil, fmt.Errorf("invalid range %q", text)
	}
	number := func(a netip.Addr) uint64 { return uint64(binary.BigEndian.Uint32(a.AsSlice())) }
	for at, end := number(first), number(last)+1; at < end; {
		hostBits := min(bits.TrailingZeros64(at), bits.Len64(end-at)-1)
		covered = append(covered,
			netip.PrefixFrom(netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(at)))), 32-hostBits))
		at += 1 << hostBits
	}
	return covered, nil
}

func (g *geo) get(r plugin.Request) []byte {
	client := r.ClientAddr()
	if g.source != nil {
		var ok bool
		client, ok = cidr.ParseClient(g.source.Eval(r))
		if !ok {
			client = netip.AddrPortFrom(netip.AddrFrom4([4]byte{255, 255, 255, 255}), 0) // as in nginx
		}
	}
	if g.proxies.Trusted != nil {
		client = g.proxies.Client(client, httpmsg.FieldVariable(r.Header(), "x_forwarded_for", ","))
	}
	for _, length := range slices.Backward(g.lengths) {
		if network, err := client.Addr().Prefix(length); err == nil && g.values[network] != nil {
			return g.values[network]
		}
	}
	return g.otherwise
}
