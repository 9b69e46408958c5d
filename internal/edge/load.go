package edge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/edge/edge/internal/nginxconf"
	"github.com/edge/edge/plugin"
)

// maxErrors is how many mistakes one load reports.
const maxErrors = 1000

// loader checks a tree against the declarations, and parses each statement.
type loader struct {
	config       *config
	declarations map[string][]plugin.Declaration
	order        int
	errors       []error
	failed       []failedDirective // in parsing
}

// Modules returns the runtime's own declarations, followed by modules.
func Modules(modules []plugin.Module) []plugin.Module {
	core := plugin.Module{
		Name: "core",
		Directives: slices.Concat(mainDirectives, routeDirectives, settingDirectives, deliveryDirectives,
			tlsDirectives),
		Variables: slices.Concat(requestVariables, responseVariables, connectionVariables, tlsVariables,
			statusVariables),
		Build: func(b plugin.Block, chain plugin.Chain) error {
			buildDelivery(b, chain)
			buildStatus(b, chain)
			return buildHandlerPass(b, chain)
		},
	}
	return append([]plugin.Module{core}, modules...)
}

// read parses the files and the -g directives, and returns a configuration to load them into.
func read(options *Options, states *keptStates) (*loader, []*nginxconf.Node, error) {
	globals, err := nginxconf.Parse("the command line", options.Globals)
	if err != nil {
		return nil, nil, err
	}
	tree, err := options.parse()
	if err != nil {
		return nil, nil, err
	}
	c := &config{
		options: options, states: states, report: Report{Sources: tree.Sources},
		defaults: map[*plugin.Spec][]*plugin.Statement{}, shared: map[any]any{}, kept: map[string]*kept{},
		warned: map[string]bool{}, fileCopies: map[string][]byte{},
	}
	c.main = &block{config: c, context: plugin.Main}
	return &loader{config: c, declarations: map[string][]plugin.Declaration{}}, append(globals, tree.Nodes...), nil
}

// load compiles a configuration. It opens nothing, and changes nothing that is running.
// With an error, the configuration is good only for its report, and may be nil.
func load(options *Options, states *keptStates) (*config, error) {
	l, nodes, err := read(options, states)
	if err != nil {
		return nil, err
	}
	l.load(nodes)
	if len(l.errors) > 0 {
		l.config.retire()
	}
	return l.config, errors.Join(l.errors...)
}

// load stops after the first stage that finds a mistake.
func (l *loader) load(nodes []*nginxconf.Node) {
	c := l.config
	modules := Modules(l.config.options.Modules)
	for _, stage := range []func(){
		func() { l.declare(modules) },
		func() { l.parse(c.main, nodes) },
		c.assignIDs,
		func() {
			for len(c.afterParse) > 0 { // a hook may add another
				hook := c.afterParse[0]
				c.afterParse = c.afterParse[1:]
				l.note(hook())
			}
		},
		func() { l.compile(modules) },
		func() { l.note(c.variables.resolve()) },
		func() { l.note(c.checkEmbedded()) },
	} {
		stage()
		if len(l.errors) > 0 {
			return
		}
	}

	c.afterParse = nil
}

func (c *config) assignIDs() {
	taken := map[string]int{}
	for _, server := range serverBlock.All(c.HTTP()) {
		server.assignIDs(cmp.Or(server.ServerNames()...), taken)
	}
}

// note records a mistake once, however many blocks inherit it.
func (l *loader) note(err error) {
	same := func(known error) bool { return known.Error() == err.Error() }
	if err != nil && len(l.errors) < maxErrors && !slices.ContainsFunc(l.errors, same) {
		l.errors = append(l.errors, err)
	}
}

func (l *loader) declare(modules []plugin.Module) {
	for _, module := range modules {
		for _, variable := range module.Variables {
			l.note(l.config.Define(variable))
		}
		if module.Setup != nil {
			l.note(module.Setup(l.config))
		}
		for _, d := range module.Directives {
			spec := d.Describe()
			if l.find(spec.Name, spec.In) != nil {
				l.note(fmt.Errorf("module %s declares %q, which is taken", module.Name, spec.Name))
			}
			l.declarations[spec.Name] = append(l.declarations[spec.Name], d)
			if spec.Default != "" {
				l.note(l.parseDefault(d))
			}
		}
	}
}

func (l *loader) parseDefault(d plugin.Declaration) error {
	spec := d.Describe()
	text := spec.Name + " " + spec.Default
	if spec.Body == plugin.NoBody {
		text += ";"
	}
	nodes, err := nginxconf.Parse("the default of "+spec.Name, text)
	if err != nil {
		return err
	}
	nodes[0].Pos.Line = 0
	s := l.statement(l.config.main, nodes[0], spec.Body)
	s.Value, err = d.Read(s)
	l.config.defaults[spec] = []*plugin.Statement{s}
	return err
}

func (l *loader) find(name string, context plugin.Context) plugin.Declaration {
	for _, d := range l.declarations[name] {
		if d.Describe().In&context != 0 {
			return d
		}
	}
	return nil
}

func (l *loader) parse(b *block, nodes []*nginxconf.Node) {
	for _, node := range nodes {
		err := l.parseOne(b, node)
		if _, placed := errors.AsType[*nginxconf.Error](err); err != nil && !placed {
			err = node.Pos.Errorf("%w", err)
		}
		l.note(err)
		if err != nil {
			l.failed = append(l.failed, failedDirective{node.Pos, node.Name})
		}
	}
}

func (l *loader) parseOne(b *block, node *nginxconf.Node) (err error) {
	d := l.find(node.Name, b.context)
	for family := node.Name; d == nil && l.declarations[node.Name] == nil && strings.Contains(family, "_"); {
		family = family[:strings.LastIndexByte(family, '_')]
		d = l.find(family+"_*", b.context)
	}
	if d == nil {
		return l.unknown(node.Name)
	}
	spec := d.Describe()
	if err := check(spec, node, b); err != nil {
		return err
	}
	s := l.statement(b, node, spec.Body)
	if spec.Body == plugin.BlockBody {
		inner := &block{config: l.config, context: spec.Opens, parent: b, opener: s}
		s.Inner = inner
		b.children = append(b.children, inner)

		l.parse(inner, node.Children)
	} else if at := slices.IndexFunc(node.Children, func(row *nginxconf.Node) bool { return row.HasBlock }); at >= 0 {
		return node.Children[at].Pos.Errorf(`unexpected "{" inside %q`, node.Name)
	}
	s.Value, err = d.Read(s)
	if err != nil {
		return s.Place(err)
	}
	if loaded, ok := s.Value.(*plugin.Module); loaded != nil { // by load_module, which builds it too
		l.declare([]plugin.Module{*loaded})
	} else if ok {
		l.config.report.Idle = append(l.config.report.Idle,
			s.Errorf("%q (What edge has of nginx's modules is built in)", s.Name))
	}
	b.add(spec, s)
	if spec.NoEffect {
		l.config.report.Idle = append(l.config.report.Idle,
			s.Errorf("%q (%s)", s.Name, strings.TrimSuffix(spec.Help, ".")))
	}
	return nil
}

func (l *loader) statement(b *block, node *nginxconf.Node, body plugin.Body) *plugin.Statement {
	l.order++
	s := &plugin.Statement{
		Position: node.Pos, Name: node.Name, Args: node.Args, Order: l.order, Block: b,
		Code: node.Code, CodeLine: node.CodeLine,
	}
	if body == plugin.TableBody {
		for _, row := range node.Children {
			s.Rows = append(s.Rows, l.statement(b, row, plugin.NoBody))
		}
	}
	return s
}

func check(spec *plugin.Spec, node *nginxconf.Node, b *block) error {
	switch n := len(node.Args); {
	case spec.Refusal != "":
		return fmt.Errorf("%q is not supported: %s", node.Name, spec.Refusal)
	case node.HasBlock && spec.Body == plugin.NoBody:
		return fmt.Errorf(`directive %q is not terminated by ";"`, node.Name)
	case !node.HasBlock && spec.Body != plugin.NoBody:
		return fmt.Errorf(`directive %q has no opening "{"`, node.Name)
	case n < spec.Args.Min || spec.Args.Max >= 0 && n > spec.Args.Max:
		usage := strings.TrimSpace(spec.Name + " " + spec.Syntax)
		return fmt.Errorf("invalid number of arguments in %q directive (usage: %s)", node.Name, usage)
	case !spec.Repeat && b.own(spec) != nil:
		return fmt.Errorf("%q directive is duplicate", node.Name)
	}
	return nil
}

func (l *loader) unknown(name string) error {
	if declarations := l.declarations[name]; declarations != nil {
		var contexts plugin.Context
		for _, d := range declarations {
			contexts |= d.Describe().In
		}
		return fmt.Errorf("%q directive is not allowed here (it goes in: %s)", name, contexts)
	}
	nearest := ""
	least := min(3, len(name)/2)
	for known := range l.declarations {
		if len(name) > 2*len(known) || strings.HasSuffix(known, "*") {
			continue
		}
		distance := levenshtein.ComputeDistance(name, known)
		if distance < least || distance == least && known < nearest {
			nearest = known
			least = distance
		}
	}
	if nearest == "" {
		return fmt.Errorf("unknown directive %.80q", name)
	}
	return fmt.Errorf("unknown directive %q (did you mean %q?)", name, nearest)
}
