package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/interp/symbols"
)

// Help describes a name.
type Help struct {
	Signature, Doc string
	Variable       *Decl // if the name is a notebook variable
}

// Inspect describes the name at the cursor, or else the function whose call the
// cursor is in.
func (nb *Notebook) Inspect(code string, cursor int) (Help, bool) {
	defer nb.previewImports(NewSource(1, "", code))()
	if help, ok := nb.inspectWord(code, cursor); ok {
		return help, true
	}
	list, open := lex(code[:cursor], nil)
	for _, l := range slices.Backward(list) {
		if l.tok == token.LPAREN && l.depth < len(open) {
			if help, ok := nb.inspectWord(code, l.offset); ok {
				return help, true
			}
			open = open[:l.depth]
		}
	}
	return Help{}, false
}

func (nb *Notebook) inspectWord(code string, at int) (Help, bool) {
	start, end := wordAt(code, at)
	word := code[start:end]
	if !token.IsIdentifier(word) {
		return Help{}, false
	}
	p, source := nb.probe(code, start, end)
	defer source.Release()
	if p == nil {
		return Help{}, false
	}
	obj := p.Info.ObjectOf(p.id)
	selector, isMember := p.path[1].(*ast.SelectorExpr)
	isMember = isMember && selector.Sel == p.id
	if path := p.cell.packageNamed(word); obj == nil && !isMember && path != "" {
		return nb.packageHelp(path), true
	}
	switch obj := obj.(type) {
	case nil:
		return Help{}, false
	case *types.PkgName:
		return nb.packageHelp(obj.Imported().Path()), true
	}
	help := Help{Signature: signatureOf(obj)}
	switch d := p.DeclAt(obj.Pos()); {
	case obj.Pkg() == nil:
		help.Doc = symbols.Doc("builtin", obj.Name())
	case obj.Pkg() != p.Types && isMember && p.Info.Selections[selector] != nil:
		help.Doc = nb.doc(obj.Pkg().Path(), ownerOf(p.Info.Selections[selector])+"."+obj.Name())
	case obj.Pkg() != p.Types:
		help.Doc = nb.doc(obj.Pkg().Path(), obj.Name())
	case d != nil && (obj.Parent() == p.Types.Scope() || nameOf(d.node).Pos() == obj.Pos()):
		help.Doc = d.doc()
	}
	// The cell under the cursor is often the very one that declared the variable.
	if d := nb.names[word]; d != nil && !isMember && d.fingerprint == p.Fingerprint(obj.Type()) && (obj.Parent() == p.Types.Scope() || p.cell.locals[word]) {
		help.Variable = d
	}
	return help, true
}

func (nb *Notebook) packageHelp(path string) Help {
	return Help{Signature: "package " + nb.PackageName(path) + ` // import "` + path + `"`, Doc: nb.doc(path, "")}
}

// signatureOf returns a declaration, without what is private to another package.
func signatureOf(obj types.Object) string {
	name, ok := obj.(*types.TypeName)
	if !ok || name.IsAlias() || obj.Pkg() == nil {
		return types.ObjectString(obj, qualifier)
	}
	visible := func(member types.Object) bool { return member.Exported() || member.Pkg().Path() == "main" }
	text := types.ObjectString(obj, qualifier)
	if s, ok := obj.Type().Underlying().(*types.Struct); ok {
		text = "type " + Text(obj.Type()) + " struct {"
		for f := range s.Fields() {
			if visible(f) {
				text += "\n    " + f.Name() + " " + Text(f.Type())
			}
		}
		text = strings.Replace(text+"\n}", "{\n}", "{ ... }", 1)
	}
	if named, ok := obj.Type().(*types.Named); ok {
		var methods []string
		for m := range named.Methods() {
			if visible(m) {
				methods = append(methods, m.Name())
			}
		}
		if slices.Sort(methods); methods != nil {
			text += "\nmethods: " + strings.Join(methods, ", ")
		}
	}
	return text
}

// ownerOf returns the name of the type that declares a selected field or method.
func ownerOf(s *types.Selection) string {
	t, path := s.Recv(), s.Index()
	for i := 0; ; i++ {
		if p, ok := types.Unalias(t).(*types.Pointer); ok {
			t = p.Elem()
		}
		if i == len(path)-1 {
			break
		}
		t = t.Underlying().(*types.Struct).Field(path[i]).Type()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok {
		return named.Obj().Name()
	}
	return ""
}

func (d *Decl) doc() string {
	switch node := d.node.(type) {
	case *ast.FuncDecl:
		return node.Doc.Text()
	case *ast.GenDecl:
		if spec, ok := node.Specs[0].(*ast.TypeSpec); ok && spec.Doc != nil {
			return spec.Doc.Text()
		}
		return node.Doc.Text()
	}
	return ""
}
