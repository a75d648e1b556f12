package check

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gradbook/gradbook/interp/symbols"
)

// A Candidate is one completion.
type Candidate struct{ Text, Kind, Signature string }

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// wordAt returns the bounds of the identifier around an offset.
func wordAt(code string, at int) (start, end int) {
	return len(strings.TrimRightFunc(code[:at], isWordRune)), len(code) - len(strings.TrimLeftFunc(code[at:], isWordRune))
}

// A probe is a cell under the cursor, checked as far as it can be.
type probe struct {
	*Unit
	cell *Cell
	id   *ast.Ident
	path []ast.Node // from the identifier outward
}

// repair returns the syntax of an unfinished cell. It tries the whole text, then the
// text up to an offset with its brackets closed.
func repair(code string, upTo int) (*Source, *syntax) {
	_, open := lex(code[:upTo], nil)
	texts := []string{code}
	for body := range min(len(open), 4) + 2 { // where the block of an if or a for may be missing
		text := code[:upTo]
		for i := 0; i <= len(open); i++ {
			if i+1 == body {
				text += " {}"
			}
			if i < len(open) {
				text += map[token.Token]string{token.LPAREN: ")", token.LBRACK: "]", token.LBRACE: "}"}[open[len(open)-1-i]]
			}
		}
		texts = append(texts, text)
	}
	for _, text := range texts {
		source := NewSource(1, "", text)
		if syn, err := source.parse(); err == nil {
			return source, syn
		}
		source.Release()
	}
	source := NewSource(1, "", texts[1])
	syn, _ := source.parse()
	return source, syn
}

// probe checks a cell whose identifier code[start:end] is of interest. The caller
// releases the source.
func (nb *Notebook) probe(code string, start, end int) (*probe, *Source) {
	source, syn := repair(code, end)
	if syn == nil {
		return nil, source
	}
	c, _ := nb.newCell(source, syn) // its errors are for when it runs
	for _, stmt := range syn.stmts {
		if decl := varDecl(stmt); decl != nil && syn.isMain {
			d := newDecl(source, decl)
			c.resolveImports(d, nil)
			c.decls = append(c.decls, d)
		}
	}
	if syn.isMain {
		syn.stmts = nil
	}
	c.view.bodies = true
	p := &probe{cell: c}
	p.Unit, _, _ = c.checkStatements()
	for i, file := range p.Files {
		if d := p.decls[i]; d.Source == source && !d.IsVariable() {
			at := symbols.FileSet.File(d.node.Pos()).Pos(len(declPrefix) + start)
			ast.PreorderStack(file.Decls[1], nil, func(n ast.Node, outer []ast.Node) bool {
				if id, ok := n.(*ast.Ident); ok && id.Pos() == at {
					p.id, p.path = id, append(slices.Clone(outer), id)
					slices.Reverse(p.path)
				}
				return p.id == nil
			})
			if p.id != nil {
				return p, source
			}
		}
	}
	return nil, source
}

var importPrefix = regexp.MustCompile(`(?:^|\n)\s*import\s*(?:\([^)]*?)?[\w.]*\s*"([\w./-]*)$`)

// Complete returns the candidates for code[start:cursor].
func (nb *Notebook) Complete(code string, cursor int) (start int, list []Candidate) {
	if m := importPrefix.FindStringSubmatch(code[:cursor]); m != nil {
		for _, path := range symbols.Paths() {
			if strings.HasPrefix(path, m[1]) {
				list = append(list, Candidate{Text: path, Kind: "module"})
			}
		}
		return cursor - len(m[1]), list
	}
	defer nb.previewImports(NewSource(1, "", code))()
	start, end := wordAt(code, cursor)
	const placeholder = "_cursor"
	p, source := nb.probe(code[:start]+placeholder+code[end:], start, start+len(placeholder))
	defer source.Release()
	if p == nil {
		return start, nil
	}
	found := candidates{prefix: code[start:cursor], byText: map[string]Candidate{}}
	if selector, ok := p.path[1].(*ast.SelectorExpr); ok && selector.Sel == p.id {
		p.members(selector.X, found)
	} else {
		p.names(found)
	}
	return start, slices.SortedFunc(maps.Values(found.byText), found.compare)
}

// HasPrefixFold is strings.HasPrefix in any letter case.
func HasPrefixFold(s, prefix string) bool {
	return strings.HasPrefix(strings.ToLower(s), strings.ToLower(prefix))
}

// OpenString returns the text so far of a string literal that is open at the end of
// the code, and its quote.
func OpenString(code string) (text string, quote byte, ok bool) {
	lex(code, func(at token.Position, message string) {
		if strings.HasSuffix(message, "string literal not terminated") && !strings.Contains(code[at.Offset:], "\n") {
			text, quote, ok = code[at.Offset+1:], code[at.Offset], true
		}
	})
	return text, quote, ok
}

// candidates collects those with a prefix. The first of a name hides the rest.
type candidates struct {
	prefix string
	byText map[string]Candidate
}

func (c candidates) wants(name string) bool {
	_, hidden := c.byText[name]
	return !hidden && HasPrefixFold(name, c.prefix) && token.IsIdentifier(name) && name != "_cursor" && (name[0] != '_' || c.prefix != "")
}

// compare puts those first that have the prefix as it was typed.
func (c candidates) compare(a, b Candidate) int {
	rank := func(x Candidate) int { return len(strings.TrimPrefix(x.Text, c.prefix)) - len(x.Text) }
	return cmp.Or(rank(a)-rank(b), strings.Compare(a.Text, b.Text))
}

func (c candidates) addObject(obj types.Object) {
	if !c.wants(obj.Name()) || obj.Pkg() != nil && obj.Pkg().Path() != "main" && !obj.Exported() {
		return
	}
	candidate := Candidate{Text: obj.Name(), Kind: "function"}
	switch obj := obj.(type) {
	case *types.Var:
		candidate.Kind, candidate.Signature = map[bool]string{true: "field", false: "variable"}[obj.IsField()], Text(obj.Type())
	case *types.Func:
		candidate.Signature = Text(obj.Type())
	case *types.Const, *types.Nil:
		candidate.Kind = "constant"
	case *types.TypeName:
		candidate.Kind = "type"
	case *types.PkgName:
		candidate.Kind, candidate.Signature = "module", obj.Imported().Path()
	}
	c.byText[obj.Name()] = candidate
}

func (c candidates) addScope(scope *types.Scope) {
	for _, name := range scope.Names() {
		c.addObject(scope.Lookup(name))
	}
}

// members finds what can follow x and a dot.
func (p *probe) members(x ast.Expr, found candidates) {
	if id, ok := x.(*ast.Ident); ok {
		if pkg, ok := p.Info.Uses[id].(*types.PkgName); ok {
			found.addScope(pkg.Imported().Scope())
			return
		}
	}
	t := p.Info.TypeOf(x)
	if t == nil {
		return
	}
	for _, t := range []types.Type{t, types.NewPointer(t)} {
		for m := range types.NewMethodSet(t).Methods() {
			found.addObject(m.Obj())
		}
	}
	addFields(t, found, true)
}

func addFields(t types.Type, found candidates, promoted bool) {
	seen := map[*types.Struct]bool{}
	for queue := []types.Type{t}; len(queue) > 0; queue = queue[1:] {
		t := queue[0].Underlying()
		if p, ok := t.(*types.Pointer); ok {
			t = p.Elem().Underlying()
		}
		if s, ok := t.(*types.Struct); ok && !seen[s] {
			seen[s] = true
			for f := range s.Fields() {
				if found.addObject(f); f.Embedded() && promoted {
					queue = append(queue, f.Type())
				}
			}
		}
	}
}

// names finds what can stand alone, from the innermost scope outward.
func (p *probe) names(found candidates) {
	if literal, ok := p.path[1].(*ast.CompositeLit); ok && p.Info.TypeOf(literal) != nil {
		addFields(p.Info.TypeOf(literal), found, false)
	}
	for _, node := range p.path {
		switch fn := node.(type) {
		case *ast.FuncDecl:
			node = fn.Type
		case *ast.FuncLit:
			node = fn.Type
		}
		if scope := p.Info.Scopes[node]; scope != nil {
			for _, name := range scope.Names() {
				if obj := scope.Lookup(name); obj.Pos() < p.id.Pos() {
					found.addObject(obj)
				}
			}
		}
	}
	nb := p.cell.view.nb
	for _, decls := range []map[string]*Decl{p.cell.view.own, nb.names, {"must": prelude()["must"]}} {
		for name, d := range decls {
			if found.wants(name) {
				found.byText[name] = Candidate{name, d.kind(), d.typeText}
			}
		}
	}
	for name := range p.cell.locals {
		if nameOf(p.path[len(p.path)-1].(ast.Decl)).Name != Main && found.wants(name) {
			found.byText[name] = Candidate{Text: name, Kind: "variable"}
		}
	}
	packages := maps.Clone(nb.imports)
	maps.Copy(packages, p.cell.imports)
	for _, path := range symbols.Paths() {
		if name := symbols.Name(path); packages[name] == "" && slices.Equal(symbols.Named(name), []string{path}) {
			packages[name] = path
		}
	}
	for name, path := range packages {
		if found.wants(name) {
			found.byText[name] = Candidate{name, "module", path}
		}
	}
	found.addScope(types.Universe)
	for tok := token.BREAK; tok <= token.VAR; tok++ {
		if HasPrefixFold(tok.String(), found.prefix) {
			found.byText[tok.String()] = Candidate{Text: tok.String(), Kind: "keyword"}
		}
	}
}

func (d *Decl) kind() string {
	if group, ok := d.node.(*ast.GenDecl); ok {
		return map[token.Token]string{token.VAR: "variable", token.CONST: "constant", token.TYPE: "type"}[group.Tok]
	}
	return "function"
}
