package edge_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/plugin"
)

// Position is an alias, so the list does not show what it has.
var _, _ = plugin.Position{File: "", Line: 0}.Errorf("").Error(), plugin.Position{}.String()

// TestAPIIsPinned keeps the promise that what was written against a release goes on compiling.
func TestAPIIsPinned(t *testing.T) {
	const path = "plugin/api.txt"
	text, _ := os.ReadFile(path)
	promised := slices.Collect(strings.Lines(string(text)))
	present := append(exported(t, "."), exported(t, "plugin")...)
	for _, line := range promised {
		if !slices.Contains(present, line) {
			t.Errorf("this is promised in %s, and is gone or changed: %s", path, line)
		}
	}
	for _, line := range present {
		if slices.Contains(promised, line) {
			continue
		}
		promised = append(promised, line)
		if !*update {
			t.Errorf("this is new; to promise it for good, run \"go test -run API . -update\": %s", line)
		}
	}
	slices.Sort(promised)
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(promised, "")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// exported has a line for each name, field and method that another module can use.
func exported(t *testing.T, dir string) (lines []string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		add := func(name, what string) {
			if !slices.ContainsFunc(strings.Split(name, "."), func(part string) bool {
				return !token.IsExported(part)
			}) {
				lines = append(lines, strings.TrimSpace(file.Name.Name+"."+name+" "+what)+"\n")
			}
		}
		for _, declaration := range file.Decls {
			switch d := declaration.(type) {
			case *ast.FuncDecl:
				name := d.Name.Name
				if d.Recv != nil {
					receiver, _, _ := strings.Cut(strings.TrimPrefix(shape(d.Recv.List[0].Type), "*"), "[")
					name = receiver + "." + name
				}
				add(name, shape(d.Type))
			case *ast.GenDecl:
				describe(d, add)
			}
		}
	}
	return lines
}

func describe(d *ast.GenDecl, add func(name, what string)) {
	kind := ""
	for _, spec := range d.Specs {
		switch s := spec.(type) {
		case *ast.ValueSpec:
			if s.Values != nil {
				kind = shape(s.Type) // a constant without a value has the last one's type
			}
			if d.Tok == token.VAR && s.Type == nil {
				kind, _, _ = strings.Cut(shape(s.Values[0]), "{")
			}
			for _, name := range s.Names {
				add(name.Name, d.Tok.String()+" "+kind)
			}
		case *ast.TypeSpec:
			members := &ast.FieldList{}
			switch body := s.Type.(type) {
			case *ast.StructType:
				kind = "struct"
				members = body.Fields
			case *ast.InterfaceType:
				kind = "interface"
				members = body.Methods
			default:
				kind = shape(body)
			}
			add(s.Name.Name, "type "+kind)
			for _, member := range members.List {
				if member.Names == nil {
					add(s.Name.Name, "embeds "+shape(member.Type))
				}
				for _, name := range member.Names {
					add(s.Name.Name+"."+name.Name, shape(member.Type))
				}
			}
		}
	}
}

// shape writes a type without the names of parameters, which may change.
func shape(expression ast.Expr) string {
	if expression == nil {
		return ""
	}
	unnamed := func(fields *ast.FieldList) *ast.FieldList {
		bare := &ast.FieldList{}
		for i := 0; fields != nil && i < len(fields.List); i++ {
			bare.List = append(bare.List,
				slices.Repeat([]*ast.Field{{Type: fields.List[i].Type}}, max(len(fields.List[i].Names), 1))...)
		}
		return bare
	}
	ast.Inspect(expression, func(node ast.Node) bool {
		if f, ok := node.(*ast.FuncType); ok {
			f.Params = unnamed(f.Params)
			f.Results = unnamed(f.Results)
		}
		return true
	})
	return types.ExprString(expression)
}
