package export

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gradbook/gradbook/interp/check"
)

// A mark stands in text for a name that is not yet chosen. It lies between two NULs, which Go
// source cannot hold, and starts with one of these.
const (
	markName    = 'n' // a name of the notebook, whatever that means where the text is used
	markEntity  = 'e' // the index of an entity
	markPackage = 'p' // the path of a package that the notebook uses
	markAdded   = 'a' // the path of a package that the export uses
	markHelper  = 'h' // a function of helpers.go
	markSelf    = 's' // the name in a function's own declaration
)

func mark(kind byte, text string) string { return "\x00" + string(kind) + text + "\x00" }

// fill replaces the marks of one kind.
func fill(text string, kind byte, with func(string) string) string {
	pieces := strings.Split(text, "\x00")
	for i := 1; i < len(pieces); i += 2 {
		if pieces[i][0] == kind {
			pieces[i] = with(pieces[i][1:])
		} else {
			pieces[i] = "\x00" + pieces[i] + "\x00"
		}
	}
	return strings.Join(pieces, "")
}

// marked returns what follows each mark of one kind.
func marked(text string, kind byte) (list []string) {
	fill(text, kind, func(s string) string { list = append(list, s); return "" })
	return list
}

// A source is checked code, with a mark for each name in it that reaches beyond a function.
type source struct {
	*check.Source
	cell    *check.Cell
	marks   map[int]span // by offset
	offsets []int        // of the marks, sorted
}

type span struct {
	length int
	text   string
}

func (x *exporter) newSource(text *check.Source, cell *check.Cell) *source {
	s := &source{Source: text, cell: cell, marks: map[int]span{}}
	for id, obj := range cell.Info.Defs {
		_, isPackage := obj.(*types.PkgName)
		if _, ours := text.Offset(id.Pos()); ours && !isPackage && (obj == nil || obj.Parent() != nil) {
			x.words[check.Plain(id.Name)], x.declared[check.Plain(id.Name)] = true, true
		}
	}
	for id, obj := range cell.Info.Uses {
		name := check.Plain(id.Name)
		at, ours := text.Offset(id.Pos())
		if !ours || !strings.HasPrefix(text.Text[at:], name) {
			continue
		}
		x.words[name] = true
		x.measures = x.measures || name == "Memory" && obj.Pkg() != nil && obj.Pkg().Path() == module+"/tensor"
		x.cell.draws = x.cell.draws || name == "Add" && obj.Pkg() != nil && obj.Pkg().Path() == module+"/display"
		x.draws = x.draws || x.cell.draws
		field, _ := obj.(*types.Var)
		switch pkg, isPackage := obj.(*types.PkgName); {
		case isPackage:
			s.marks[at] = span{len(name), mark(markPackage, pkg.Imported().Path())}
			x.suggest(pkg.Imported().Path(), name)
		case obj.Parent() == types.Universe:
			x.builtins[name] = true
		case obj.Parent() == cell.Types.Scope() || field != nil && field.Embedded() && isNotebookType(field.Type(), cell.Types):
			s.marks[at] = span{len(name), mark(markName, name)}
		case obj.Pkg() != nil && obj.Parent() == obj.Pkg().Scope() && !strings.HasSuffix(strings.TrimRightFunc(text.Text[:at], unicode.IsSpace), "."):
			s.marks[at] = span{len(name), mark(markPackage, obj.Pkg().Path()) + "." + name} // of a dot import
		}
	}
	s.offsets = slices.Sorted(maps.Keys(s.marks))
	return s
}

func isNotebookType(t types.Type, notebook *types.Package) bool {
	if p, ok := t.(*types.Pointer); ok {
		t = p.Elem()
	}
	named, ok := t.(interface{ Obj() *types.TypeName })
	return ok && named.Obj().Parent() == notebook.Scope()
}

func (s *source) at(pos token.Pos) int {
	offset, _ := s.Offset(pos)
	return offset
}

func (s *source) setMark(id *ast.Ident, text string) {
	at := s.at(id.Pos())
	if i, known := slices.BinarySearch(s.offsets, at); !known {
		s.offsets = slices.Insert(s.offsets, i, at)
	}
	s.marks[at] = span{len(id.Name), text}
}

// between returns the text between two offsets, with its marks.
func (s *source) between(from, to int) string {
	var b strings.Builder
	for i, _ := slices.BinarySearch(s.offsets, from); i < len(s.offsets) && s.offsets[i] < to; i++ {
		at := s.offsets[i]
		b.WriteString(s.Text[from:at] + s.marks[at].text)
		from = at + s.marks[at].length
	}
	return b.String() + s.Text[from:to]
}

func (s *source) of(n ast.Node) string { return s.between(s.at(n.Pos()), s.at(n.End())) }

// A setting is the comments around a declaration or a statement.
type setting struct{ above, beside string }

var (
	besideText  = regexp.MustCompile(`^[ \t;]*((?:/\*.*?\*/[ \t]*)*(?://.*)?)[ \t]*(\n|$)`)
	commentText = regexp.MustCompile(`//.*\n?|/\*(?s:.*?)\*/|\n`)
)

// settings shares out the comments of a source among its nodes, and returns those at its end.
func (s *source) settings(nodes []ast.Node) (of map[ast.Node]setting, rest string) {
	slices.SortFunc(nodes, func(a, b ast.Node) int { return s.at(a.Pos()) - s.at(b.Pos()) })
	of, from := map[ast.Node]setting{}, len(s.Text)-len(strings.TrimLeft(s.Text, "\n"))
	// Between the nodes there are also imports, and a package clause.
	gap := func(to int) string {
		return strings.Join(commentText.FindAllString(s.Text[from:max(from, to)], -1), "")
	}
	for _, n := range nodes {
		found := setting{above: gap(s.at(n.Pos()))}
		if from = s.at(n.End()); besideText.MatchString(s.Text[from:]) {
			m := besideText.FindStringSubmatch(s.Text[from:])
			found.beside, from = m[1], from+len(m[0])
		}
		of[n] = found
	}
	return of, strings.TrimSpace(gap(len(s.Text)))
}

func (c setting) around(code string) string { return c.above + strings.TrimSpace(code+" "+c.beside) }

var notebookType = regexp.MustCompile("\x01\\.([\\pL\\pN_]+)")

// spell returns a type as text with marks.
func (x *exporter) spell(t types.Type) string {
	return notebookType.ReplaceAllString(types.TypeString(t, func(p *types.Package) string {
		if p.Path() == "main" {
			return "\x01"
		}
		x.suggest(p.Path(), p.Name())
		return mark(markPackage, p.Path())
	}), mark(markName, "$1"))
}

// comment turns prose into line comments that no tool takes for an instruction, and wraps its
// paragraphs.
func comment(prose string) string {
	const width = 96
	var b strings.Builder
	fenced := false
	for line := range strings.Lines(strings.TrimSpace(strings.ToValidUTF8(prose, "\ufffd"))) {
		line = strings.Map(func(r rune) rune {
			if r != '\t' && (unicode.IsControl(r) || r == '\ufeff') {
				return ' '
			}
			return r
		}, line)
		if strings.HasPrefix(strings.TrimSpace(line), "+build") {
			line = `\` + strings.TrimSpace(line)
		}
		fenced = fenced != strings.HasPrefix(line, "```")
		for !fenced && len(line) > width && !strings.ContainsAny(line[:1], "|# \t") {
			at := strings.LastIndexByte(line[:width], ' ')
			if at < 1 || strings.HasPrefix(strings.TrimSpace(line[at:]), "+build") {
				break
			}
			b.WriteString("// " + line[:at] + "\n")
			line = strings.TrimSpace(line[at:])
		}
		b.WriteString(strings.TrimRight("// "+line, " \t") + "\n")
	}
	return b.String()
}
