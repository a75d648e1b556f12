package check

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/interp/symbols"
)

// Each half of a cell is parsed behind one of these lines, with the other half
// blanked out, so every node keeps its line and column.
const (
	declPrefix = "package main          \n"
	stmtPrefix = "package main;func _(){\n"
)

// syntax is a parsed cell.
type syntax struct {
	imports    []*ast.ImportSpec
	decls      []ast.Decl
	stmts      []ast.Stmt
	body       *ast.BlockStmt // the braces around stmts
	timed      *ast.BlockStmt // for a timed source, the statements as they were written
	isMain     bool           // it has the clause "package main"
	showsValue bool           // it ends in a statement with no semicolon after it
}

type lexeme struct {
	offset, end int
	tok         token.Token
	lit         string
	depth       int  // of brackets, outside this token
	stray       bool // it closes nothing
}

// lex returns the tokens of text, and the brackets left open.
func lex(text string, onError scanner.ErrorHandler) (list []lexeme, open []token.Token) {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(text))
	s.Init(file, []byte(text), onError, 0)
	for {
		pos, tok, lit := s.Scan()
		if tok == token.EOF {
			return list, open
		}
		l := lexeme{offset: file.Offset(pos), tok: tok, lit: lit}
		if tok == token.RPAREN || tok == token.RBRACK || tok == token.RBRACE {
			l.stray, open = len(open) == 0, open[:max(len(open)-1, 0)]
		}
		l.depth = len(open)
		if l.end = l.offset + len(lit); lit == "" {
			l.end += len(tok.String())
		}
		list = append(list, l)
		if tok == token.LPAREN || tok == token.LBRACK || tok == token.LBRACE {
			open = append(open, tok)
		}
	}
}

// declares reports whether the tokens begin a declaration that belongs at package
// level. A var declaration is a statement, since it runs in its turn.
func declares(list []lexeme) bool {
	switch list[0].tok {
	case token.IMPORT, token.TYPE, token.CONST, token.PACKAGE:
		return true
	case token.FUNC:
		if len(list) > 1 && list[1].tok == token.IDENT {
			return true
		}
		// Only a method has a name and a parenthesis after its first parentheses.
		for i := 2; i+2 < len(list); i++ {
			if list[i].depth == 0 {
				return list[i+1].tok == token.IDENT && list[i+2].tok == token.LPAREN
			}
		}
	}
	return false
}

func blank(text []byte) {
	for i, b := range text {
		if b != '\n' {
			text[i] = ' '
		}
	}
}

// halves splits a cell into its declarations and its statements.
func (s *Source) halves(syn *syntax) (decls, stmts []byte, err error) {
	list, open := lex(s.Text, nil)
	decls, stmts = []byte(s.Text), []byte(s.Text)
	for first, from := 0, 0; first < len(list); {
		last := first
		for ; last < len(list)-1 && (list[last].tok != token.SEMICOLON || list[last].depth > 0); last++ {
			if list[last].depth > MaxNesting {
				return nil, nil, s.errorAtOffset(list[last].offset, fmt.Sprintf("brackets nest more than %d deep", MaxNesting))
			}
		}
		to := min(list[last].end, len(s.Text))
		isDecl := declares(list[first : last+1])
		if list[first].tok == token.PACKAGE && last == first+2 {
			syn.isMain = list[first+1].lit == "main"
			blank(decls[from:to])
		}
		if isDecl {
			blank(stmts[from:to])
		} else {
			blank(decls[from:to])
		}
		syn.showsValue = !isDecl && list[last].lit != ";"
		first, from = last+1, to
	}
	if i := slices.IndexFunc(list, func(l lexeme) bool { return l.stray }); i >= 0 {
		return decls, stmts, s.errorAtOffset(list[i].offset, fmt.Sprintf("syntax error: this %s closes nothing", list[i].tok))
	}
	if len(open) > 0 {
		return decls, stmts, s.unclosed(list, len(open))
	}
	return decls, stmts, nil
}

func (s *Source) unclosed(list []lexeme, depth int) error {
	i := len(list) - 1
	for list[i].depth >= depth || list[i].tok != token.LPAREN && list[i].tok != token.LBRACK && list[i].tok != token.LBRACE {
		i--
	}
	return s.errorAtOffset(list[i].offset, fmt.Sprintf("syntax error: this %s is never closed", list[i].tok))
}

func (s *Source) errorAtOffset(offset int, message string) error {
	before := s.Text[:offset]
	return Errors{s.errorAt(strings.Count(before, "\n")+1, offset-strings.LastIndexByte(before, '\n'), message)}
}

// parseFile returns as much of the text as parses, and its first error.
func (s *Source) parseFile(text string) (*ast.File, *Error) {
	file, err := parser.ParseFile(symbols.FileSet, "", text, parser.ParseComments|parser.SkipObjectResolution)
	s.files = append(s.files, symbols.FileSet.File(file.FileStart))
	if list, ok := errors.AsType[scanner.ErrorList](err); ok {
		return file, new(s.ErrorAt(file.FileStart+token.Pos(list[0].Pos.Offset), "syntax error: %s", list[0].Msg))
	}
	return file, nil
}

// parse returns as much of the cell as parses. The syntax is nil only for a cell
// that passes a limit.
func (s *Source) parse() (*syntax, error) {
	if len(s.Text) > MaxCellBytes {
		return nil, Errors{{Source: s, Message: fmt.Sprintf("the cell has %d bytes, and the limit is %d: read large data from a file", len(s.Text), MaxCellBytes)}}
	}
	syn := &syntax{body: &ast.BlockStmt{}}
	decls, stmts, unbalanced := s.halves(syn)
	if decls == nil && unbalanced != nil {
		return nil, unbalanced
	}
	file, first := s.parseImportsAnywhere(decls, syn)
	syn.decls = file.Decls
	file, second := s.parseFile(stmtPrefix + string(stmts) + "\n}")
	if len(file.Decls) > 0 {
		if fn, ok := file.Decls[0].(*ast.FuncDecl); ok && fn.Body != nil {
			syn.body, syn.stmts = fn.Body, fn.Body.List
		}
	}
	if first == nil || second != nil && second.Line < first.Line {
		first = second
	}
	tooDeep := deepest(&ast.File{Name: file.Name, Decls: slices.Concat(syn.decls, file.Decls)})
	switch {
	case tooDeep != nil:
		return nil, Errors{s.ErrorAt(tooDeep.Pos(), "expressions and statements nest more than %d deep", MaxDepth)}
	case unbalanced != nil && (first == nil || first.Line >= strings.Count(strings.TrimRight(s.Text, " \t\r\n"), "\n")+1):
		return syn, unbalanced
	case first != nil:
		return syn, Errors{syntaxHint(*first)}
	}
	return syn, nil
}

// deepest returns a node that lies deeper than MaxDepth, or nil.
func deepest(root ast.Node) (found ast.Node) {
	depth := 0
	ast.Inspect(root, func(n ast.Node) bool {
		switch {
		case n == nil:
			depth--
		case depth == MaxDepth:
			found = n
			return false
		default:
			depth++
		}
		return true
	})
	return found
}

// parseImportsAnywhere parses declarations among which imports may stand, which Go
// allows only at the top.
func (s *Source) parseImportsAnywhere(decls []byte, syn *syntax) (*ast.File, *Error) {
	list, _ := lex(string(decls), nil)
	imports := []byte(string(decls))
	inImport, from := false, 0
	for i, l := range list {
		if l.depth == 0 && (i == 0 || list[i-1].tok == token.SEMICOLON && list[i-1].depth == 0) {
			inImport = l.tok == token.IMPORT
		}
		to := min(l.end, len(decls))
		if inImport {
			blank(decls[from:to])
		} else {
			blank(imports[from:to])
		}
		from = to
	}
	file, err := s.parseFile(declPrefix + string(imports))
	if syn.imports = file.Imports; err != nil {
		return &ast.File{}, err
	}
	return s.parseFile(declPrefix + string(decls))
}

// IsBetweenStatements reports whether text ends where a top-level statement could
// begin.
func IsBetweenStatements(text string) bool {
	unfinished := false
	list, open := lex(text, func(_ token.Position, message string) {
		unfinished = unfinished || message == "raw string literal not terminated" || message == "comment not terminated"
	})
	return !unfinished && len(open) == 0 && (len(list) == 0 || list[len(list)-1].tok == token.SEMICOLON || list[len(list)-1].tok == token.ILLEGAL)
}

// Declares reports whether text has the name in a var declaration or before a :=.
func Declares(text, name string) bool {
	list, _ := lex(text, nil)
	for i, l := range list {
		if l.tok != token.IDENT || l.lit != name {
			continue
		}
		rest := slices.IndexFunc(list[i:], func(l lexeme) bool { return l.tok != token.IDENT && l.tok != token.COMMA })
		if i > 0 && list[i-1].tok == token.VAR || rest >= 0 && list[i+rest].tok == token.DEFINE {
			return true
		}
	}
	return false
}

// Completeness tells a console whether text is "complete", "incomplete" or
// "invalid", and how deep its open brackets are.
func Completeness(text string) (status string, depth int) {
	if !IsBetweenStatements(text) {
		_, open := lex(text, nil)
		return "incomplete", len(open)
	}
	s := NewSource(0, "", text)
	defer s.Release()
	if _, err := s.parse(); err != nil {
		return "invalid", 0
	}
	return "complete", 0
}
