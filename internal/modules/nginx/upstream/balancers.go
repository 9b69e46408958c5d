package upstream

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

var (
	leastConn = balancer("least_conn", 0, "", map[string]upstream.Method{"": upstream.LeastConn},
		"Picks the server with the fewest calls for its weight.")
	ipHash = balancer("ip_hash", 0, "", map[string]upstream.Method{"": upstream.IPHash},
		"Keeps each IPv4 /24, or IPv6 address, on one server.")
	hash = balancer("hash", 1, "KEY [consistent]", map[string]upstream.Method{
		"": upstream.Hash, "consistent": upstream.ConsistentHash,
	},
		"Keeps each key on one server. With consistent, few keys move when the servers change.")
	random = balancer("random", 0, "[two [least_conn]]",
		map[string]upstream.Method{
			"": upstream.Random, "two": upstream.RandomTwo, "two least_conn": upstream.RandomTwo,
		},
		"Picks a server at random, by weight; or the less busy of two.")
)

// balancer declares a method. After its keys, which are 0 or 1, the arguments choose among variants.
func balancer(
	name string, keys int, syntax string, variants map[string]upstream.Method, help string,
) *plugin.Directive[upstream.Balancer] {
	return &plugin.Directive[upstream.Balancer]{
		Spec: plugin.Spec{Name: name, In: plugin.Upstream, Args: plugin.Between(keys, 2), Syntax: syntax, Help: help},
		Parse: func(s *plugin.Statement) (b upstream.Balancer, err error) {
			variant := strings.Join(s.Args[keys:], " ")
			method, known := variants[variant]
			b.Method = method
			if !known {
				return b, fmt.Errorf("invalid parameter %q", variant)
			}
			b.Key, err = s.Template(strings.Join(s.Args[:keys], ""))
			return b, err
		},
	}
}

var zone = &plugin.Directive[int64]{
	Spec: plugin.Spec{
		Name: "zone", In: plugin.Upstream, Args: plugin.Between(1, 2), Syntax: "NAME [SIZE]", NoEffect: true,
		Help: "An upstream's state is always shared.",
	},
	Parse: func(s *plugin.Statement) (int64, error) { return plugin.ParseSize("0" + strings.Join(s.Args[1:], "")) },
}

// refuseLateBackups follows nginx, which takes a backup only ahead of these methods.
func refuseLateBackups(b plugin.Block, members []member) error {
	for _, method := range slices.Concat(b.Uses(&ipHash.Spec), b.Uses(&hash.Spec), b.Uses(&random.Spec)) {
		for _, m := range members {
			if m.model.Backup && m.at.Order > method.Order {
				return m.at.Errorf(`balancing method does not support parameter "backup"; put %q after the servers`,
					method.Name)
			}
		}
	}
	return nil
}
