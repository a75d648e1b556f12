package check

import (
	"go/ast"
	"go/token"
	"maps"
	"slices"
	"strings"
)

// varDecl returns a statement's var declaration, or nil.
func varDecl(stmt ast.Stmt) *ast.GenDecl {
	if s, ok := stmt.(*ast.DeclStmt); ok {
		if decl, ok := s.Decl.(*ast.GenDecl); ok && decl.Tok == token.VAR {
			return decl
		}
	}
	return nil
}

// declared returns the names that a top-level statement declares.
func declared(stmt ast.Stmt) (names []*ast.Ident) {
	switch s := stmt.(type) {
	case *ast.LabeledStmt:
		return declared(s.Stmt)
	case *ast.AssignStmt:
		for _, lhs := range s.Lhs {
			if id, ok := lhs.(*ast.Ident); ok && s.Tok == token.DEFINE {
				names = append(names, id)
			}
		}
	}
	if decl := varDecl(stmt); decl != nil {
		for _, spec := range decl.Specs {
			names = append(names, spec.(*ast.ValueSpec).Names...)
		}
	}
	return slices.DeleteFunc(names, func(id *ast.Ident) bool { return id.Name == "_" })
}

// nest returns the statements with a new block opened at each one that declares a
// name again. A := that Go itself would allow, which assigns to some of its names,
// opens one only if forced; it is listed in shared.
func nest(stmts []ast.Stmt, end token.Pos, forced map[ast.Stmt]bool) (nested, shared []ast.Stmt) {
	seen := set{}
	for i, stmt := range stmts {
		names := declared(stmt)
		again := len(slices.DeleteFunc(slices.Clone(names), func(id *ast.Ident) bool { return !seen[id.Name] }))
		if again > 0 && (again == len(names) || varDecl(stmt) != nil || forced[stmt]) {
			rest, more := nest(stmts[i:], end, forced)
			return append(stmts[:i:i], &ast.BlockStmt{Lbrace: stmt.Pos(), List: rest, Rbrace: end}), append(shared, more...)
		}
		if again > 0 {
			shared = append(shared, stmt)
		}
		for _, id := range names {
			seen[id.Name] = true
		}
	}
	return stmts, shared
}

// checkStatements is the first check, with the statements in a function.
func (c *Cell) checkStatements() (*Unit, *Decl, []problem) {
	for forced := map[ast.Stmt]bool{}; ; {
		nested, shared := nest(c.syntax.stmts, c.syntax.body.Rbrace, forced)
		main := c.mainDecl(nested)
		c.resolveImports(main, nil)
		c.view.roots = append(slices.Clone(c.decls), main)
		u, problems := c.view.check(c.source)
		problems = slices.DeleteFunc(problems, c.isShownValue)
		failing := slices.IndexFunc(shared, func(s ast.Stmt) bool {
			return slices.ContainsFunc(problems, func(p problem) bool { return s.Pos() <= p.Pos && p.Pos < s.End() })
		})
		if failing < 0 {
			return u, main, problems
		}
		forced[shared[failing]] = true
	}
}

// lastExpression returns the cell's last statement if it is an expression.
func (c *Cell) lastExpression() *ast.ExprStmt {
	stmts := c.syntax.stmts
	if c.syntax.timed != nil {
		stmts = c.syntax.timed.List
	}
	if n := len(stmts); n > 0 {
		last, _ := stmts[n-1].(*ast.ExprStmt)
		return last
	}
	return nil
}

// isShownValue reports whether a problem is only that the last expression is unused.
func (c *Cell) isShownValue(p problem) bool {
	last := c.lastExpression()
	return last != nil && (p.Pos == last.Pos() || p.Pos == ast.Unparen(last.X).Pos()) && strings.HasSuffix(p.Msg, "is not used")
}

// inferStatements learns the variables of an ordinary cell, and returns its
// statements rewritten.
func (c *Cell) inferStatements() (*Decl, error) {
	u, first, problems := c.checkStatements()
	if err := c.report(u, problems); err != nil {
		return nil, err
	}
	r := c.newRewriter(u)
	used := set{}
	for _, stmt := range c.syntax.stmts {
		for name := range u.used(stmt) {
			if !used[name] {
				used[name], c.used = true, append(c.used, name)
			}
		}
		for _, id := range declared(stmt) {
			if obj := u.Info.Defs[id]; obj != nil {
				r.addVariable(obj)
			}
		}
	}
	if last := c.lastExpression(); last != nil && c.syntax.timed != nil {
		list := c.syntax.timed.List
		list[len(list)-1] = r.expression(last)
	}
	stmts := r.calls(c.inits...)
	for _, stmt := range c.syntax.stmts {
		stmts = append(stmts, r.statement(stmt))
	}
	return r.finish(stmts, first.imports), nil
}

// inferProgram does the same for a whole program, whose variables are initialised
// in Go's order.
func (c *Cell) inferProgram() (*Decl, error) {
	imports := map[string]string{}
	c.view.roots, c.view.bodies = slices.Clone(c.decls), true
	var names []*ast.Ident
	for _, stmt := range c.syntax.stmts {
		d := newDecl(c.source, varDecl(stmt))
		c.resolveImports(d, c.locals)
		maps.Copy(imports, d.imports)
		c.view.roots, names = append(c.view.roots, d), append(names, declared(stmt)...)
		for _, id := range declared(stmt) {
			c.view.own[id.Name] = d
		}
	}
	u, problems := c.view.check(c.source)
	if err := c.report(u, problems); err != nil {
		return nil, err
	}
	r := c.newRewriter(u)
	stmts := []ast.Stmt{}
	for _, id := range names {
		delete(c.view.own, id.Name)
		r.addVariable(u.Info.Defs[id])
		stmts = append(stmts, r.declaration([]ast.Expr{id}, nil))
	}
	for _, init := range u.Info.InitOrder {
		assign := &ast.AssignStmt{TokPos: init.Rhs.Pos(), Tok: token.ASSIGN, Rhs: []ast.Expr{init.Rhs}}
		for _, v := range init.Lhs {
			assign.Lhs = append(assign.Lhs, identAt(init.Rhs.Pos(), r.nameOf(v)))
		}
		stmts = append(stmts, assign)
	}
	return r.finish(append(stmts, r.calls(c.inits...)...), imports), nil
}
