package check

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"maps"
	"slices"
	"strings"
)

// localMark ends the names of a paused call's variables, so that they stay apart from the
// notebook's, which the functions that the code calls still mean. Go takes it for a letter.
const localMark = "ʹ"

// An Evaluation is code that the debugger runs among the variables of a paused call.
type Evaluation struct {
	*Cell
	// Locals maps the name of a variable of the Unit to the index of the local that it
	// stands for.
	Locals map[string]int

	decls []*Decl
}

// Release forgets the positions of the code.
func (e *Evaluation) Release() {
	for _, d := range e.decls {
		d.Release()
	}
}

// Evaluate checks code in which the locals hide the notebook's names. What the code
// declares is its own, and the notebook stays unchanged.
func (nb *Notebook) Evaluate(code string, locals []Local) (_ *Evaluation, err error) {
	plain := NewSource(0, "", code)
	defer plain.Release()
	syn, err := plain.parse()
	if err != nil {
		return nil, err
	}
	if len(syn.decls)+len(syn.imports) > 0 {
		return nil, errors.New("functions, types, constants and imports can be declared only in a cell")
	}
	own := set{}
	for _, l := range locals {
		own[l.Name] = true
	}
	for _, stmt := range syn.stmts {
		for _, id := range declared(stmt) {
			if nb.names[id.Name] != nil || slices.ContainsFunc(locals, func(l Local) bool { return l.Name == id.Name }) {
				return nil, fmt.Errorf("%s is declared already: assign to it with =, or choose another name", id.Name)
			}
			own[id.Name] = true
		}
	}
	marked, used := mark(code, syn, own)

	nb.mend()
	inner := *nb
	inner.names, inner.absent = maps.Clone(nb.names), maps.Clone(nb.absent)
	defer func() { nb.mends = inner.mends }()
	source := NewSource(0, "", marked)
	e := &Evaluation{Locals: map[string]int{}, decls: []*Decl{{typeSource: source}}}
	for i, l := range locals {
		switch name := l.Name + localMark; {
		case !used[l.Name]:
		case l.spelling == "":
			inner.absent[name] = fmt.Sprintf("%s can be evaluated only by itself, since its type, %s, has no name outside its function", l.Name, l.Type)
		default:
			typeSource, nodes := generated("var _ " + l.spelling)
			d := newDecl(typeSource, nodes[0], name)
			d.imports, d.typeSource, d.typeText, d.fingerprint = l.imports, typeSource, l.Type, l.fingerprint
			inner.names[name], e.Locals[name], e.decls = d, i, append(e.decls, d)
		}
	}
	if e.Cell, err = inner.Check(source); err != nil {
		e.Release()
		return nil, errors.New(strings.ReplaceAll(err.Error(), localMark, ""))
	}
	e.decls = append(e.decls, e.Variables...)
	return e, nil
}

// mark puts localMark after each use of the names, and returns those that it met.
func mark(code string, syn *syntax, names set) (marked string, used set) {
	used = set{}
	fields := map[ast.Node]bool{}
	var ends []token.Pos
	for n := range ast.Preorder(syn.body) {
		switch n := n.(type) {
		case *ast.SelectorExpr:
			fields[n.Sel] = true
		case *ast.StructType:
			for _, f := range n.Fields.List {
				for _, id := range f.Names {
					fields[id] = true
				}
			}
		case *ast.CompositeLit:
			_, isMap := n.Type.(*ast.MapType)
			for _, element := range n.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok && !isMap {
					fields[pair.Key] = true
				}
			}
		case *ast.Ident:
			if names[n.Name] && !fields[n] {
				used[n.Name], ends = true, append(ends, n.End())
			}
		}
	}
	slices.Sort(ends)
	var b strings.Builder
	from := 0
	for _, end := range ends {
		to := int(end-syn.body.Lbrace) - len("{\n")
		b.WriteString(code[from:to] + localMark)
		from = to
	}
	return b.String() + code[from:], used
}
