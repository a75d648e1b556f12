package export

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/symbols"
)

// ownPath is the path under which the exported package is checked.
const ownPath = "main"

// typeCheck returns an error for the first fault of a file that excuse does not accept.
func (x *exporter) typeCheck(text string, excuse func(types.Error) bool) (*ast.File, *types.Info, error) {
	refusal := func(line int, message string) error {
		lines := strings.Split(text, "\n")
		return fmt.Errorf("the notebook runs, but as one program it does not compile: %s\n    %.200s", message, strings.TrimSpace(lines[min(max(line, 1), len(lines))-1]))
	}
	file, err := parser.ParseFile(symbols.FileSet, "", text, parser.SkipObjectResolution)
	if list, ok := errors.AsType[scanner.ErrorList](err); ok {
		return nil, nil, refusal(list[0].Pos.Line, list[0].Msg)
	}
	info := symbols.NewInfo()
	config := types.Config{Importer: symbols.ImporterFunc(x.importTypes), Error: func(e error) {
		if fault, _ := errors.AsType[types.Error](e); err == nil && (excuse == nil || !excuse(fault)) {
			err = refusal(symbols.FileSet.PositionFor(fault.Pos, false).Line, fault.Msg)
		}
	}}
	_, _ = config.Check(ownPath, symbols.FileSet, []*ast.File{file}, info) // Error has seen it
	return file, info, err
}

// A polisher inserts text into a draft that has been type-checked.
type polisher struct {
	own    string                 // the path of its package
	stores func(path string) bool // whether a package that gets no Keep may hold on to arguments
	file   *ast.File
	info   *types.Info
	text   string
	unused map[token.Pos]bool
	edits  []edit
}

type edit struct {
	at   token.Pos
	text string
}

func (p *polisher) insert(at token.Pos, text string) { p.edits = append(p.edits, edit{at, text}) }

func (p *polisher) wrap(n ast.Node, before, after string) {
	p.insert(n.Pos(), before)
	p.insert(n.End(), after)
}

func (p *polisher) of(n ast.Node) string {
	return p.text[n.Pos()-p.file.FileStart : n.End()-p.file.FileStart]
}

// polish adds to a draft what the compiler, go vet or a Scope demand, and a cell does not.
func polish(n *namer, draft string) (string, error) {
	text, origin := n.file(draft)
	p := &polisher{own: ownPath, stores: n.stores, text: text, unused: map[token.Pos]bool{}}
	var err error
	p.file, p.info, err = n.typeCheck(text, func(e types.Error) bool {
		p.unused[e.Pos] = strings.Contains(e.Msg, "declared and not used")
		return p.unused[e.Pos]
	})
	if err != nil {
		return "", err
	}
	n.tensors = n.tensors || slices.ContainsFunc(slices.Collect(maps.Keys(n.used)), hasTensors)
	for _, decl := range p.file.Decls {
		if origin(max(int(decl.Pos()-p.file.FileStart), len(n.header()))) >= len(draft) {
			break // the helpers
		}
		p.mend(decl, true, n.tensors)
	}
	return p.apply(draft, origin), nil
}

// hasTensors reports whether a path is that of a package of ours that deals in tensors.
func hasTensors(path string) bool {
	return strings.HasPrefix(path, module) && path != module+"/display"
}

// mend finds the edits that a declaration needs: for the compiler and go vet, and for Scopes.
func (p *polisher) mend(decl ast.Decl, vet, keep bool) {
	keeper := newKeeper(p, decl)
	ast.PreorderStack(decl, nil, func(node ast.Node, stack []ast.Node) bool {
		if vet {
			p.visit(node, stack)
		}
		if keep {
			keeper.visit(node, stack)
		}
		return true
	})
}

// apply makes the edits in a draft, given where each offset of the file lies in it.
func (p *polisher) apply(draft string, origin func(offset int) int) string {
	slices.SortStableFunc(p.edits, func(a, b edit) int { return int(a.at - b.at) })
	var b strings.Builder
	from := 0
	for _, e := range p.edits {
		to := origin(int(e.at - p.file.FileStart))
		b.WriteString(draft[from:to] + e.text)
		from = to
	}
	return b.String() + draft[from:]
}

func (p *polisher) visit(node ast.Node, stack []ast.Node) {
	switch node := node.(type) {
	case *ast.Ident:
		if p.unused[node.Pos()] {
			p.excuse(node, stack)
		}
	case *ast.ExprStmt:
		if call, results := check.Droppable(p.info, node.X); call != nil && isListed(node, stack) {
			open, shut := "", ""
			if hasBareLiteral(call.Fun) {
				open, shut = "(", ")"
			}
			p.wrap(node, "if "+strings.Repeat("_, ", results-1)+"err := "+open, shut+"; err != nil {\n"+mark(markAdded, "log")+`.Print("warning: ", err)`+"\n}")
		}
	case *ast.CompositeLit: // go vet wants the names of another package's fields
		t := p.info.TypeOf(node)
		if pointer, ok := t.(*types.Pointer); ok {
			t = pointer.Elem()
		}
		fields, isStruct := t.Underlying().(*types.Struct)
		if named, ok := types.Unalias(t).(*types.Named); ok && isStruct && named.Obj().Pkg().Path() != p.own {
			for i, element := range node.Elts {
				if !is[*ast.KeyValueExpr](element) {
					p.insert(element.Pos(), fields.Field(i).Name()+": ")
				}
			}
		}
	}
}

// isListed reports whether a statement is one of a block's, so that another may follow it.
func isListed(stmt ast.Node, stack []ast.Node) bool {
	switch parent := stack[len(stack)-1].(type) {
	case *ast.BlockStmt, *ast.CaseClause, *ast.LabeledStmt:
		return true
	case *ast.CommClause:
		return parent.Comm != stmt
	}
	return false
}

// excuse adds a use of a variable that has none.
func (p *polisher) excuse(id *ast.Ident, stack []ast.Node) {
	use := "\n_ = " + id.Name + "\n"
	for i, node := range slices.Backward(stack) {
		var body *ast.BlockStmt
		switch node := node.(type) {
		case *ast.AssignStmt, *ast.DeclStmt:
			if isListed(node, stack[:i]) {
				p.insert(p.afterComment(node.End()), strings.TrimRight(use, "\n"))
				return
			}
		case *ast.CommClause:
			p.insert(node.Colon+1, use)
			return
		case *ast.IfStmt:
			body = node.Body
		case *ast.ForStmt:
			body = node.Body
		case *ast.RangeStmt:
			body = node.Body
		case *ast.SwitchStmt:
			body = node.Body
		case *ast.TypeSwitchStmt:
			body = node.Body
		}
		if body != nil {
			at := body.Lbrace + 1
			if len(body.List) > 0 && is[*ast.CaseClause](body.List[0]) {
				at = body.List[0].(*ast.CaseClause).Colon + 1
			}
			p.insert(at, strings.TrimRight(use, "\n")+";")
			return
		}
	}
}

// afterComment moves a position at the end of a statement past the comment beside it.
func (p *polisher) afterComment(at token.Pos) token.Pos {
	rest, _, _ := strings.Cut(p.text[at-p.file.FileStart:], "\n")
	if strings.HasPrefix(strings.TrimSpace(rest), "//") {
		return at + token.Pos(len(rest))
	}
	return at
}
