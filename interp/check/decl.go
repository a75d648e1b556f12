package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/gradbook/gradbook/interp/symbols/comments"
)

// A Decl is one declaration of a notebook: a function, a method, a type, a group of
// constants, or a variable.
type Decl struct {
	Names  []string // a method's is "Type.Method"
	Source *Source  // the cell that declared it
	Stale  string   // why it no longer compiles, or ""

	node     ast.Decl
	imports  map[string]string // package name to path, as when it was declared
	header   set               // the identifiers outside a function's body
	mentions set               // all of its identifiers
	uses     set               // the notebook's names that it referred to, when it last compiled
	receiver string            // a method's type
	generic  bool              // each use needs the body

	// For a variable.
	typeText    string // for people
	typeSource  *Source
	fingerprint string
}

type set = map[string]bool

// IsVariable reports whether d declares a variable.
func (d *Decl) IsVariable() bool { return d.fingerprint != "" }

// TypeText returns the type of a variable.
func (d *Decl) TypeText() string { return d.typeText }

// identifiers returns the names in a node that could refer to a declaration.
func identifiers(node ast.Node, skip ast.Node) set {
	names := set{}
	var visit func(ast.Node) bool
	visit = func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Ident:
			names[n.Name] = true
		case *ast.SelectorExpr:
			ast.Inspect(n.X, visit)
			return false
		}
		return n != skip
	}
	ast.Inspect(node, visit)
	return names
}

func newDecl(source *Source, node ast.Decl, names ...string) *Decl {
	d := &Decl{Source: source, node: node, mentions: identifiers(node, nil), imports: map[string]string{}}
	d.Names = slices.DeleteFunc(names, func(name string) bool { return name == "_" })
	d.header = d.mentions
	if fn, ok := node.(*ast.FuncDecl); ok {
		d.receiver, d.generic = comments.Receiver(fn), fn.Type.TypeParams != nil
		if d.receiver != "" {
			d.Names = []string{d.receiver + "." + fn.Name.Name}
			base := fn.Recv.List[0].Type
			if star, ok := ast.Unparen(base).(*ast.StarExpr); ok {
				base = star.X
			}
			_, plain := ast.Unparen(base).(*ast.Ident)
			d.generic = !plain
		}
		if fn.Body != nil {
			d.header = identifiers(fn, fn.Body)
		}
	}
	return d
}

// split returns the Decls of a parsed declaration. Constants stay in their group,
// for the sake of iota.
func split(source *Source, node ast.Decl) (decls []*Decl) {
	switch node := node.(type) {
	case *ast.FuncDecl:
		return []*Decl{newDecl(source, node, node.Name.Name)}
	case *ast.GenDecl:
		var constants []string
		for _, spec := range node.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				alone := &ast.GenDecl{Doc: node.Doc, TokPos: spec.Pos(), Tok: token.TYPE, Specs: []ast.Spec{spec}}
				d := newDecl(source, alone, spec.Name.Name)
				d.generic = spec.TypeParams != nil
				decls = append(decls, d)
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					constants = append(constants, name.Name)
				}
			}
		}
		if constants != nil {
			decls = append(decls, newDecl(source, node, constants...))
		}
	}
	return decls
}

// generated parses declarations that this package wrote.
func generated(text string) (*Source, []ast.Decl) {
	source := NewSource(0, "", text)
	file, err := source.parseFile(declPrefix + text)
	if err != nil {
		panic("generated code does not parse: " + err.Message + ": " + text)
	}
	return source, file.Decls
}

// newVariable returns the Decl of a variable, which spells out its type.
func (u *Unit) newVariable(source *Source, name string, t types.Type) *Decl {
	imports := map[string]string{}
	text, _ := spell(t, imports)
	typeSource, nodes := generated("var _ " + text)
	d := newDecl(source, nodes[0], name)
	d.imports, d.typeSource, d.typeText, d.fingerprint = imports, typeSource, Text(t), u.Fingerprint(t)
	d.uses = d.mentions
	return d
}

// typeExpr returns the type of a variable.
func (d *Decl) typeExpr() ast.Expr { return d.node.(*ast.GenDecl).Specs[0].(*ast.ValueSpec).Type }

// shaped returns the declaration as a view needs it: under the given names alone,
// and with a function's body only if it is to be compiled.
func (d *Decl) shaped(names []string, withBody bool) ast.Decl {
	if d.IsVariable() {
		spec := &ast.ValueSpec{Type: d.typeExpr()}
		for _, name := range names {
			spec.Names = append(spec.Names, &ast.Ident{NamePos: d.node.Pos(), Name: name})
		}
		return &ast.GenDecl{TokPos: d.node.Pos(), Tok: token.VAR, Specs: []ast.Spec{spec}}
	}
	switch node := d.node.(type) {
	case *ast.FuncDecl:
		if !withBody {
			header, end := *node, node.End()-1
			endless := &ast.ForStmt{For: end, Body: &ast.BlockStmt{Lbrace: end, Rbrace: end}}
			header.Body = &ast.BlockStmt{Lbrace: end, List: []ast.Stmt{endless}, Rbrace: end}
			return &header
		}
	case *ast.GenDecl:
		if node.Tok == token.CONST && len(names) < len(d.Names) {
			return onlyConstants(node, names)
		}
	}
	return d.node
}

// onlyConstants blanks the names in a group that later cells have declared again.
func onlyConstants(node *ast.GenDecl, names []string) ast.Decl {
	group := *node
	group.Specs = nil
	for _, s := range node.Specs {
		spec := *s.(*ast.ValueSpec)
		spec.Names = slices.Clone(spec.Names)
		for i, id := range spec.Names {
			if !slices.Contains(names, id.Name) {
				spec.Names[i] = &ast.Ident{NamePos: id.NamePos, Name: "_"}
			}
		}
		group.Specs = append(group.Specs, &spec)
	}
	return &group
}
