package check

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"

	"github.com/gradbook/gradbook/interp/symbols"
)

// A Unit is a type-checked package main: some declarations to compile, and the
// headers of the earlier ones that they use. Or it is a whole Package.
type Unit struct {
	Types *types.Package
	Files []*ast.File
	Info  *types.Info
	// Instance identifies the instance of a generic function that is being lowered.
	Instance string
	Probes   []*Probe // under the debugger, its functions

	decls     []*Decl // one for each file
	compiled  map[*Decl]bool
	instances map[*types.TypeName]string
	own       *Package            // if the unit is one
	packages  map[string]*Package // all that it can reach and that are run from source
	last      *Decl               // the latest answer of DeclAt
}

// DeclAt returns the declaration that holds a position, or nil.
func (u *Unit) DeclAt(pos token.Pos) *Decl {
	for i := 0; !u.last.holds(pos); i++ {
		if i == len(u.decls) {
			if u.last = u.fileAt(pos); u.last == nil {
				return nil
			}
			break
		}
		u.last = u.decls[i]
	}
	return u.last
}

func (d *Decl) holds(pos token.Pos) bool {
	return d != nil && d.node.Pos() <= pos && pos <= d.node.End()
}

// Compiles reports whether the unit has the body of a declaration.
func (u *Unit) Compiles(d *Decl) bool { return u.compiled[d] }

// Roots returns the functions and methods to compile. Generic ones are compiled as
// they are instantiated.
func (u *Unit) Roots() (roots []*types.Func) {
	if u.own != nil {
		return u.own.roots()
	}
	for _, d := range u.decls {
		if fn, ok := u.Info.Defs[nameOf(d.node)].(*types.Func); ok && u.compiled[d] && !d.generic && fn.Name() != "_" {
			roots = append(roots, fn)
		}
	}
	return roots
}

// place identifies a position by the text around it, so that it is the same when
// the cell runs again.
func (u *Unit) place(pos token.Pos) string {
	text := ""
	if d := u.DeclAt(pos); d != nil {
		text = d.Source.Text
	}
	return fmt.Sprintf("%.8x:%d", sha256.Sum256([]byte(text)), symbols.FileSet.PositionFor(pos, false).Offset)
}

// instanceOf tells apart the copies that instances of a generic function have of a
// local type. Each is first met in its own instance.
func (u *Unit) instanceOf(obj *types.TypeName) string {
	if _, met := u.instances[obj]; !met && obj.Parent() == nil {
		u.instances[obj] = u.Instance
	}
	return u.instances[obj]
}

// used returns the package-level names that a node refers to.
func (u *Unit) used(node ast.Node) set {
	names := set{}
	ast.Inspect(node, func(n ast.Node) bool {
		if id, ok := n.(*ast.Ident); ok {
			if obj := u.Info.Uses[id]; obj != nil && obj.Parent() == u.Types.Scope() {
				names[obj.Name()] = true
			}
		}
		return true
	})
	return names
}

// endlessInstances finds generic code that would instantiate itself with ever
// larger types. go/types looks for that only in a package with no other error,
// and a notebook excuses some.
func (u *Unit) endlessInstances() []problem {
	type edge struct {
		from, to token.Pos // type parameters
		growth   int
		at       token.Pos
	}
	var edges []edge
	link := func(params, declared *types.TypeParamList) {
		for i := range min(params.Len(), declared.Len()) {
			edges = append(edges, edge{from: declared.At(i).Obj().Pos(), to: params.At(i).Obj().Pos()})
		}
	}
	for _, obj := range u.Info.Defs {
		if fn, ok := obj.(*types.Func); ok && fn.Signature().RecvTypeParams().Len() > 0 {
			receiver := fn.Signature().Recv().Type()
			if p, ok := receiver.(*types.Pointer); ok {
				receiver = p.Elem()
			}
			if named, ok := receiver.(*types.Named); ok {
				link(fn.Signature().RecvTypeParams(), named.Origin().TypeParams())
			}
		}
	}
	for id, instance := range u.Info.Instances {
		generic, ok := u.Info.Uses[id].Type().(interface{ TypeParams() *types.TypeParamList })
		for i := 0; ok && u.Info.Uses[id].Pkg() == u.Types && i < generic.TypeParams().Len(); i++ {
			arg := instance.TypeArgs.At(i)
			p := printer{name: byPath, parameter: func(from *types.TypeParam) {
				e := edge{from.Obj().Pos(), generic.TypeParams().At(i).Obj().Pos(), 1, id.Pos()}
				if types.Identical(arg, from) {
					e.growth = 0
				}
				edges = append(edges, e)
			}}
			p.write(arg)
		}
	}
	size := map[token.Pos]int{}
	for grew := true; grew; {
		grew = false
		for _, e := range edges {
			if next := size[e.from] + e.growth; next > len(edges) {
				return []problem{{types.Error{Pos: e.at, Msg: "instantiation cycle: these type arguments grow without end"}, u.DeclAt(e.at)}}
			} else if next > size[e.to] {
				size[e.to], grew = next, true
			}
		}
	}
	return nil
}
