package check

import (
	"go/ast"
	"slices"
)

// StopLines returns where a breakpoint on each line of a cell stops: on the first line of
// its statement, else on the next statement. It is 0 where none follows.
func StopLines(code string, lines []int) []int {
	source := NewSource(0, "", code)
	defer source.Release()
	syn, err := source.parse()
	if err != nil { // it has magics, say
		return lines
	}
	var nodes []ast.Node
	for _, root := range []ast.Node{&ast.File{Name: new(ast.Ident), Decls: syn.decls}, syn.body} {
		nodes = slices.AppendSeq(nodes, ast.Preorder(root))
	}
	stops := make([]int, len(lines))
	for i, line := range lines {
		around, next := 0, 0
		for _, n := range nodes {
			if _, isStmt := n.(ast.Stmt); !isStmt || n == syn.body {
				continue
			}
			from, to := Line(n.Pos()), Line(n.End())
			if isStop(n) && from >= line && (next == 0 || from < next) {
				next = from
			}
			if _, isBlock := n.(*ast.BlockStmt); isBlock && from < line && line <= to {
				around = 0
			} else if isStop(n) && from < line && line <= to {
				around = from
			}
		}
		if stops[i] = next; next != line && around != 0 {
			stops[i] = around
		}
	}
	return stops
}

// InLiteral reports whether one of the lines is inside a func literal of a cell's
// statements. Only running the cell makes such a function again.
func InLiteral(code string, lines []int) bool {
	source := NewSource(0, "", code)
	defer source.Release()
	syn, err := source.parse()
	if err != nil {
		return false
	}
	for n := range ast.Preorder(syn.body) {
		if lit, ok := n.(*ast.FuncLit); ok && slices.ContainsFunc(lines, func(line int) bool { return Line(lit.Pos()) < line && line < Line(lit.End()) }) {
			return true
		}
	}
	return false
}
