package check

import (
	"errors"
	"fmt"
	"go/ast"
	"go/format"
	"go/token"
	"slices"
	"strings"
	"testing"
)

// A book drives a Notebook as a session would, without running anything.
type book struct {
	*testing.T
	*Notebook
	count int
}

func newBook(t *testing.T, cells ...string) *book {
	b := &book{T: t, Notebook: NewNotebook()}
	for _, code := range cells {
		b.run("", code)
	}
	return b
}

func (b *book) check(id, code string) (*Cell, error) {
	b.count++
	source := NewSource(b.count, id, code)
	source.Run = b.count
	return b.Check(source)
}

func (b *book) compile(id, code string) *Cell {
	b.Helper()
	c, err := b.check(id, code)
	if err != nil {
		b.Fatalf("%s\n%v", code, err)
	}
	return c
}

// run commits a cell, and returns the names that were checked again because of it.
func (b *book) run(id, code string) (refreshed []string) {
	b.Helper()
	c := b.compile(id, code)
	changes := []func() *Change{func() *Change { return b.Commit(c) }}
	for _, d := range c.Variables {
		changes = append(changes, func() *Change { return b.Declare(d) })
	}
	for _, change := range changes {
		if r := b.Refresh(change()); r != nil {
			refreshed = append(refreshed, namesOf(r.Checked)...)
		}
	}
	return refreshed
}

// errorOf returns the first error of a cell.
func (b *book) errorOf(code string) Error {
	b.Helper()
	_, err := b.check("", code)
	list, ok := errors.AsType[Errors](err)
	if !ok {
		b.Fatalf("%s\ngave %v", code, err)
	}
	return list[0]
}

func namesOf(decls []*Decl) (names []string) {
	for _, d := range decls {
		names = append(names, d.Names...)
	}
	return names
}

// body returns the statements of one of a unit's functions, on one line.
func body(u *Unit, name string) string {
	for _, file := range u.Files {
		if fn, ok := file.Decls[1].(*ast.FuncDecl); ok && fn.Name.Name == name {
			var text strings.Builder
			if err := format.Node(&text, token.NewFileSet(), fn.Body.List); err != nil {
				return err.Error()
			}
			return strings.Join(strings.Fields(text.String()), " ")
		}
	}
	return ""
}

func TestStatementsBecomePlainGo(t *testing.T) {
	b := newBook(t, "x := 1\nfunc f() (int, error) { return 0, nil }")
	for code, want := range map[string]string{
		"x + 1":                    "_show(x + 1)",
		"x + 1;":                   "_ = x + 1",
		"fmt.Println(x)":           "fmt.Println(x)",
		"f()":                      "{ ·0, ·1 := f() _fail(·1) _show(·0) }",
		"x := x > 0\nx":            "{ var ·0 bool ·0 = x·0 > 0 _declare(0, &·0) } _show(x·1)",
		"var y, _ = f()":           "{ { var ·0 int ·0, _ = f() _declare(0, &·0) } }",
		"p := &*new(int);":         "{ var ·0 *int ·0 = &*_nonNil(new(int)) _declare(0, &·0) }",
		"func init() {}\nx = 2":    "init·0() x = 2",
		"for { f() }":              `for { if _, ·err := f(); ·err != nil { _dropped(0, 1, "f", ·err) } }`,
		"\ndefer f()":              `defer _watched(0, 2, "f", f)()`,
		"for { os.Stdin.Close() }": "for { os.Stdin.Close() }",
		"for { new(strings.Builder).WriteByte(0) }": "for { new(strings.Builder).WriteByte(0) }",
	} {
		c := b.compile("", code)
		if got := strings.Replace(body(c.Unit, Main), fmt.Sprintf("(%d, ", b.count), "(0, ", 1); got != want {
			t.Errorf("%q\n got %s\nwant %s", code, got, want)
		}
	}
}

func TestVariablesAndTheirTypes(t *testing.T) {
	c := newBook(t).compile("", "a, b := 1, 2.5\nvar c []*tensor.Tensor\n{ local := 0 }\na := \"s\"\nb, d := 1, time.Second")
	var got []string
	for i, d := range c.Variables {
		if got = append(got, d.Names[0]+" "+d.TypeText()); Text(c.VariableType(i)) != d.TypeText() {
			t.Errorf("%s is checked as %s", d.Names[0], c.VariableType(i))
		}
	}
	if want := "a int, b float64, c []*tensor.Tensor, a string, b int, d time.Duration"; strings.Join(got, ", ") != want {
		t.Errorf("got %v", got)
	}
}

func TestErrorsPointAtTheirPlace(t *testing.T) {
	b := newBook(t)
	for code, want := range map[string]string{
		"x := 1\n\tx = nope":                "2:6 undefined: nope",
		"func f() {\n\treturn 1\n}":         "2:9 too many return values",
		"x := 1\nimport \"os\"\nx := (":     "3:6 syntax error: this ( is never closed",
		"f())":                              "1:4 syntax error: this ) closes nothing",
		"func f() {}\nf := 1":               "2:1 f redeclared in this cell",
		"import \"unsafe\"":                 "1:8 package unsafe cannot be imported",
		"import \"./layers\"":               "1:8 package ./layers is not built in, and only a cell that runs",
		"template.New(\"\")":                "1:1 undefined: template: import one of html/template, text/template",
		"func g[T any]() { g[[]T]() }":      "1:8 instantiation cycle",
		strings.Repeat("(", 2000):           "1:1002 brackets nest more than 1000 deep",
		"1" + strings.Repeat("+1", 20000):   "1:20011 expressions and statements nest",
		strings.Repeat(" ", MaxCellBytes+1): "0:0 the cell has",
	} {
		e := b.errorOf(code)
		if got := fmt.Sprintf("%d:%d %s", e.Line, e.Column, e.Message); !strings.HasPrefix(got, want) {
			t.Errorf("%.40q\n got %s\nwant %s", code, got, want)
		}
	}
	if got, want := b.errorOf("\té := nope").Excerpt(), "    é := nope\n         ^"; got != want {
		t.Errorf("the excerpt is\n%s", got)
	}
	if len(b.names) > 0 {
		t.Errorf("cells that do not compile have declared %v", b.names)
	}
}

func TestOnlyDependantsAreCheckedAgain(t *testing.T) {
	b := newBook(t, "const k = 1\nx := 1\ntype T struct{}", "func a() int { return k }\nfunc b() int { return a() }\nfunc c() int { return x }\nfunc (T) m() {}")
	for _, step := range []struct{ code, refreshed, stale string }{
		{"x := 2", "", ""},
		{"func a() int { return k + 1 }", "", ""},
		{"const k = 2", "b a", ""},
		{"type T struct{ n int }", "T.m", ""},
		{"x := \"s\"", "c", "c is stale"},
		{"x := 3", "c", ""},
	} {
		refreshed, notices := strings.Join(b.run("", step.code), " "), strings.Join(b.Notices(), "\n")
		if refreshed != step.refreshed || (step.stale == "") != (notices == "") || !strings.HasPrefix(notices, step.stale) {
			t.Errorf("%s: checked %q again, with the notices %q", step.code, refreshed, notices)
		}
	}
	if c := b.compile("", "c()"); len(c.Files) > 3 {
		t.Errorf("a cell that uses one function is checked with %v", namesOf(c.decls))
	}
}

func TestDropSaysWhyANameIsGone(t *testing.T) {
	b := newBook(t, "type T int\nfunc (T) m() {}\nx := 1")
	if removed := namesOf(b.Drop("T", "gone").Removed); !slices.Equal(removed, []string{"T.m", "T"}) {
		t.Errorf("removed %v", removed)
	}
	c := b.compile("", "y := 1")
	b.Unfinished(c.Variables[0], "stopped")
	if got := b.errorOf("T(1)").Message + " " + b.errorOf("y").Message; got != "gone stopped" {
		t.Errorf("got %q", got)
	}
}

func TestSuperseded(t *testing.T) {
	b := newBook(t, "type T struct{}")
	b.run("id", "a, b, c := 1, 2, 3")
	b.run("", "func viaA() int { return a }\nfunc (T) viaB() int { return b }\nhidden := 0")
	all, through := func(*Decl) bool { return true }, func(other, _ *Decl) bool { return other.Names[0] == "hidden" }
	for code, want := range map[string]string{
		"a, b, c := 1, 2, 3":                        "a b c",
		"a := b\nb := 1\nc := a":                    "a c",
		"a := 1\nb := viaA()\nc := 1":               "a b c",
		"c := viaA()\na := 1":                       "c",
		"_ = T{}\na, b := 1, 2":                     "a",
		"func f() int { return c }\nb, c := f(), 1": "b",
		"a := 1\n_ = hidden\nb := 1":                "a",
	} {
		if got := strings.Join(namesOf(b.compile("id", code).Superseded(all, through)), " "); got != want {
			t.Errorf("%q supersedes %q, not %q", code, got, want)
		}
	}
	if list := b.compile("other", "a := 5").Superseded(all, through); list != nil {
		t.Errorf("another cell supersedes %v", namesOf(list))
	}
}

func TestFingerprintsFollowStructure(t *testing.T) {
	of := func(code string) string { return newBook(t).compile("", code).Variables[0].fingerprint }
	base := of("type A struct{ next *B }\ntype B struct{ n int }\nvar v []A")
	for code, same := range map[string]bool{
		"type B struct{ n int }\ntype A struct{ next *B }\nfunc (A) m() {}\ntype L = []A\nvar v L": true,
		"type A struct{ next *B }\ntype B struct{ n uint }\nvar v []A":                             false,
		"type A struct{ next *B }\ntype B struct{ n int `tag` }\nvar v []A":                        false,
		"type A struct{ next *B }\ntype B struct{ m int }\nvar v []A":                              false,
	} {
		if (of(code) == base) != same {
			t.Errorf("%q: the fingerprints should be the same: %t", code, same)
		}
	}
}

func TestPatchesLastForOneUnit(t *testing.T) {
	b := newBook(t, "func save() error { return nil }\nfunc loop[T any]() { save() }")
	for range 2 {
		if got := body(b.compile("", "loop[int]()").Unit, "loop"); strings.Count(got, HookDropped) != 1 {
			t.Errorf("loop is %s", got)
		}
	}
	b.run("", "func save() {}")
	if got := body(b.compile("", "loop[int]()").Unit, "loop"); got != "save()" {
		t.Errorf("loop is %s", got)
	}
}

func TestWarningsOfDiscardedTensors(t *testing.T) {
	b := newBook(t, "x := tensor.Ones(2)")
	for code, want := range map[string]int{
		"x.To(\"cpu\")\n1": 1, "func f() { x.At(0).Assign(1) }": 1, "x.Neg()": 0, "x.Assign(1); x.Keep(); _ = x.Neg()": 0,
	} {
		if got := b.compile("", code).Warnings; len(got) != want {
			t.Errorf("%q warns %v", code, got)
		}
	}
}

func TestCompleteness(t *testing.T) {
	for code, want := range map[string]string{
		"": "complete 0", "f(1)": "complete 0", "if x {\nf(": "incomplete 2", "x +": "incomplete 0", "/* a": "incomplete 0", "x := := 1": "invalid 0",
	} {
		if status, depth := Completeness(code); fmt.Sprint(status, " ", depth) != want {
			t.Errorf("%q is %s %d", code, status, depth)
		}
	}
}

func TestOpenString(t *testing.T) {
	for code, want := range map[string]string{`f("a/b`: `"a/b`, "f(`": "`", `f("a", "\"`: `"\"`, `f("a")`: "", `// "a`: "", "\"a\nb": ""} {
		text, quote, ok := OpenString(code)
		if got := string(quote) + text; ok != (want != "") || ok && got != want {
			t.Errorf("%q gives %q, %t", code, got, ok)
		}
	}
}
