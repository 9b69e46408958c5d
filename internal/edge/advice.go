package edge

import (
	"strings"

	"github.com/edge/edge/plugin"
)

// advise points out lines of a block that nginx takes, and that cannot do what they are there for.
func advise(b *block) {
	var allow *plugin.Statement
	denies := false
	for _, written := range b.written {
		for _, s := range written.statements {
			switch s.Name {
			case "allow":
				allow = s
			case "deny":
				denies = true
			case "error_page", "try_files":
				if name := s.Args[len(s.Args)-1]; name != "" && name[0] == '@' && !strings.Contains(name, "$") &&
					!b.HasNamed(name) {
					b.config.Advisef(s.Position, "this server has no location %s, so the request gets 500", name)
				}
			}
		}
	}
	if allow != nil && !denies && allow.Args[0] != "all" && !b.settings.satisfyAny {
		b.config.Advisef(allow.Position, `"allow" keeps nobody out, and drops the outer rules; add "deny all" after it`)
	}
}
