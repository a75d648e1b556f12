package check

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/interp/symbols"
)

// A Cell is a cell that compiles. Its statements are the function Main of its Unit.
type Cell struct {
	*Unit
	Variables []*Decl // as its statements declare them, in order
	Warnings  []Error

	source  *Source
	syntax  *syntax
	view    *view
	decls   []*Decl
	inits   []string          // its init functions, renamed
	imports map[string]string // its import declarations
	locals  set               // the names that its statements declare

	used       []string // the names that its statements use, in order of first use
	usedBefore []int    // for each variable, how many of those come before its declaration ends
}

// Declares reports whether the cell leaves code or types behind that refer to its
// source.
func (c *Cell) Declares() bool { return len(c.decls) > 0 }

// Check checks a cell against the notebook, which it leaves unchanged. What the cell
// imports from source must have come through Imports and Adopt. The error is of type Errors.
func (nb *Notebook) Check(source *Source) (*Cell, error) {
	syn, err := source.parse()
	if err != nil {
		return nil, err
	}
	syn.checkDereferences()
	if source.Timed {
		syn.time()
	}
	c, err := nb.newCell(source, syn)
	if err != nil {
		return nil, err
	}
	infer := c.inferStatements
	if syn.isMain && !slices.ContainsFunc(syn.stmts, func(s ast.Stmt) bool { return varDecl(s) == nil }) {
		infer = c.inferProgram
	}
	main, err := infer()
	if err != nil {
		return nil, err
	}
	if err := c.checkWhole(main); err != nil {
		for _, d := range c.Variables {
			d.Release()
		}
		return nil, err
	}
	return c, nil
}

// newCell sorts out the names that a cell declares and imports. It returns a usable
// Cell even with an error.
func (nb *Notebook) newCell(source *Source, syn *syntax) (*Cell, error) {
	c := &Cell{source: source, syntax: syn, view: nb.newView(), imports: map[string]string{}, locals: set{}}
	var errs Errors
	for _, spec := range syn.imports {
		if err := c.addImport(spec); err != "" {
			errs = append(errs, source.ErrorAt(spec.Path.Pos(), "%s", err))
		}
	}
	for _, node := range syn.decls {
		if fn, ok := node.(*ast.FuncDecl); ok && fn.Recv == nil && fn.Name.Name == "init" {
			fn.Name.Name = fmt.Sprintf("init·%d", len(c.inits))
			c.inits = append(c.inits, fn.Name.Name)
		}
		for _, d := range split(source, node) {
			c.decls = append(c.decls, d)
			for _, name := range d.Names {
				if c.view.own[name] != nil {
					errs = append(errs, source.ErrorAt(d.node.Pos(), "%s redeclared in this cell", name))
				}
				c.view.own[name] = d
			}
		}
	}
	for _, stmt := range syn.stmts {
		for _, id := range declared(stmt) {
			if c.locals[id.Name] = true; c.view.own[id.Name] != nil {
				errs = append(errs, source.ErrorAt(id.Pos(), "%s redeclared in this cell", id.Name))
			}
		}
	}
	c.hide()
	for _, d := range c.decls {
		c.resolveImports(d, c.locals)
	}
	if errs != nil {
		return c, errs
	}
	return c, nil
}

func (c *Cell) addImport(spec *ast.ImportSpec) (problem string) {
	path, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
	if !symbols.Has(path) {
		meant := c.view.nb.written[path]
		if !symbols.Has(meant) && c.view.nb.packages[meant] == nil {
			if symbols.IsStandard(path) {
				return fmt.Sprintf("package %s cannot be imported in a cell", path)
			}
			return fmt.Sprintf("package %s is not built in, and only a cell that runs can import from source; build a kernel that has it: gradbook install --with %[1]s", path)
		}
		path = meant
	}
	name := c.view.nb.PackageName(path)
	if spec.Name != nil {
		name = spec.Name.Name
	}
	if name == "." {
		name += path
	}
	if name != "_" {
		c.imports[name] = path
	}
	return ""
}

// hide takes out of sight what the cell's earlier run left behind and would change
// its meaning: the methods that it no longer declares, and a variable that shadows a
// package or a built-in. A whole program sees no earlier method or such variable.
func (c *Cell) hide() {
	nb := c.view.nb
	superseded := func(d *Decl) bool { return c.syntax.isMain || c.source.Repeats(d.Source) }
	for name := range c.view.own {
		for method := range nb.methods[name] {
			c.view.hidden[method] = superseded(nb.names[method])
		}
	}
	mentions := identifiers(c.syntax.body, nil)
	for _, d := range c.decls {
		for name := range d.mentions {
			mentions[name] = true
		}
	}
	for name := range mentions {
		if d := nb.names[name]; d != nil && (c.locals[name] || c.syntax.isMain) && superseded(d) {
			c.view.hidden[name] = types.Universe.Lookup(name) != nil || c.syntax.isMain || c.selectsFromPackage(name)
		}
	}
	for name := range c.imports {
		c.view.hidden[name] = true
	}
	for name, hidden := range c.view.hidden {
		if !hidden {
			delete(c.view.hidden, name)
		}
	}
}

// selectsFromPackage reports whether the statements first use the name as in
// data.Digits, where the package of that name has such a member.
func (c *Cell) selectsFromPackage(name string) (found bool) {
	ast.Inspect(c.syntax.body, func(n ast.Node) bool {
		if sel, ok := n.(*ast.SelectorExpr); ok && !found {
			if base, ok := sel.X.(*ast.Ident); ok && base.Name == name {
				pkg, err := importFrom(c.view.nb.packages, c.packageHolding(name, sel.Sel.Name))
				found = err == nil && pkg.Scope().Lookup(sel.Sel.Name) != nil
			}
		}
		return !found
	})
	return found
}

// packageNamed returns the path that a name means if nothing else declares it.
func (c *Cell) packageNamed(name string) string {
	if path := c.view.nb.imports[name]; path != "" {
		return path
	}
	if paths := symbols.Named(name); len(paths) == 1 {
		return paths[0]
	}
	return ""
}

// packageHolding is packageNamed for the selector name.member.
func (c *Cell) packageHolding(name, member string) string {
	if path := c.view.nb.imports[name]; path != "" {
		return path
	}
	return symbols.Holding(c.packageNamed(name), member)
}

// resolveImports gives a declaration the packages that it names.
func (c *Cell) resolveImports(d *Decl, shadowed set) {
	ast.Inspect(d.node, func(n ast.Node) bool {
		if sel, ok := n.(*ast.SelectorExpr); ok {
			base, ok := sel.X.(*ast.Ident)
			if !ok || shadowed[base.Name] || c.view.find(base.Name) != nil {
				return true
			}
			if path := c.imports[base.Name]; path != "" {
				d.imports[base.Name] = path
			} else if path := c.packageHolding(base.Name, sel.Sel.Name); path != "" {
				d.imports[base.Name] = path
			}
		}
		return true
	})
	for _, imports := range []map[string]string{c.view.nb.imports, c.imports} {
		for name, path := range imports {
			if strings.HasPrefix(name, ".") {
				d.imports[name] = path
			}
		}
	}
}

// mainDecl returns the function that holds the statements.
func (c *Cell) mainDecl(stmts []ast.Stmt) *Decl {
	at := c.syntax.body.Lbrace
	node := &ast.FuncDecl{
		Name: &ast.Ident{NamePos: at, Name: Main},
		Type: &ast.FuncType{Func: at, Params: &ast.FieldList{}},
		Body: &ast.BlockStmt{Lbrace: at, List: stmts, Rbrace: c.syntax.body.Rbrace},
	}
	return newDecl(c.source, node)
}

const mostErrors = 10

// report returns the problems as the cell's Errors, or nil.
func (c *Cell) report(u *Unit, problems []problem) error {
	if len(problems) == 0 {
		return nil
	}
	var errs Errors
	for i, p := range problems {
		message := strings.Replace(c.view.explain(p.Msg), " in argument to "+HookShow, "", 1)
		if p.in == nil || p.in.IsVariable() {
			p.Pos = token.NoPos
		} else if message == p.Msg && i < mostErrors {
			if hint := c.hint(u, p); hint != "" {
				message += "; " + hint
			}
		}
		errs = append(errs, c.source.ErrorAt(p.Pos, "%s", message))
	}
	slices.SortStableFunc(errs, func(a, b Error) int { return a.Line - b.Line })
	errs = slices.Compact(errs)
	return errs[:min(len(errs), mostErrors)]
}

// checkWhole is the second check, which has the variables at package level.
func (c *Cell) checkWhole(main *Decl) error {
	v := c.view
	for i, d := range c.Variables {
		name := d.Names[0]
		if old := v.find(name); old != nil && old.IsVariable() && v.own[name] == nil {
			v.own[version(name, 0)] = old
		}
		v.own[name], v.own[version(name, i+1)] = d, d
	}
	v.roots, v.bodies = append(slices.Clone(c.decls), main), true
	u, problems := v.check(c.source)
	if err := c.report(u, problems); err != nil {
		return err
	}
	c.Unit = u
	for _, d := range c.decls {
		d.uses = u.used(d.node)
		c.warnOfDiscards(d.node)
	}
	c.warnOfDiscards(main.node)
	c.Unit = v.probe(v.watchErrors(u))
	c.decls = slices.DeleteFunc(c.decls, func(d *Decl) bool { return len(d.Names) == 0 || slices.Contains(c.inits, d.Names[0]) })
	return nil
}

// version returns the name by which statements refer to the i-th variable that the
// cell declares, or for 0 to the one from before the cell.
func version(name string, i int) string { return fmt.Sprintf("%s·%d", name, i) }

// IsVersion reports whether a package-level name is that of Cell.Variables[i].
func IsVersion(name string, i int) bool { return name == version(Plain(name), i+1) }

// VariableType returns the type of the i-th of the cell's Variables.
func (c *Cell) VariableType(i int) types.Type {
	return c.Types.Scope().Lookup(version(c.Variables[i].Names[0], i+1)).Type()
}
