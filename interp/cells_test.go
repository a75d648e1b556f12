package interp

import (
	"fmt"
	"strings"
	"testing"
)

func TestLastExpression(t *testing.T) {
	n := open(t)
	n.gives("x := 20\nx + 1", "21")
	n.gives("x // a comment", "20")
	n.do("x + 1;")
	n.gives(`strings.Cut("a=b", "=")`, `"a", "b", true`)
	n.gives(`strconv.Atoi("7")`, "7")
	n.gives(`fmt.Println("once")`, "once")
	n.gives("func f() {}\nf()", "")
	n.gives("done := false", "")
	n.gives("!done", "true")
	n.gives("_, ok := any(1).(int)\n!ok", "false")
	n.gives(`for range 1 { defer fmt.Println("poll", "frame", "panic", "keep") }`, "poll frame panic keep")
	n.gives("(len(\"abc\"))", "3")
	n.fails("x + 1\nx", "x + 1 (value of type int) is not used", "line 1")
	n.fails("int", "not an expression")
}

func TestErrorsFailTheCell(t *testing.T) {
	n := open(t)
	n.do(`os.Chdir(".")`)
	n.fails("a := 1\nstrconv.Atoi(\"x\")\nb := 2", "error: strconv.Atoi", "cell 2, line 2")
	n.gives("a", "1")
	n.fails("b", "b has no value: its declaration in cell 2 has not finished")
	n.fails(`func f() int { return must(strconv.Atoi("y")) }; f()`, `parsing "y"`, "in f")
	n.mentions(`_, err := strconv.Atoi("x"); err`, "invalid syntax")
	n.gives(`defer fmt.Println("last"); fmt.Println("first")`, "first\nlast")
}

func TestCompileErrorHasACaretAndChangesNothing(t *testing.T) {
	n := open(t)
	n.do("x := 1\nfunc f() int { return 1 }")
	out, _ := n.run("func f() int { return 2 }\nx := \"é\" + nope")
	if want := "compile error: cell 2, line 2: undefined: nope\n    x := \"é\" + nope\n               ^"; out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out, want)
	}
	n.gives("x + f()", "2")
	n.fails("for {\n  x++", "line 1", "this { is never closed")
	n.fails("x++\n}\nx++", "line 2", "syntax error")
	n.fails("x := := 2", "syntax error")
	n.fails("func g() {}\ng := 1", "g redeclared")
	n.fails("template.New(\"\")", "import one of html/template, text/template")
	n.fails("x++\nimport \"unsafe\"", "line 2", "unsafe cannot be imported")
	n.fails(`import "example.com/m"`, "%get example.com/m")
	n.gives("x", "1")
}

func TestTracebackHasOnlyTheUsersFrames(t *testing.T) {
	n := open(t)
	n.do("type T struct{}\nfunc (T) at(s []int, i int) int {\n\treturn s[i]\n}")
	out, _ := n.run("s := []int{2, 1}\nslices.SortFunc(s, func(a, b int) int {\n\treturn T{}.at(s, 5)\n})")
	const want = `panic: runtime error: index out of range [5] with length 2
cell 1, line 3, in T.at
    return s[i]
cell 2, line 3, in a func literal
    return T{}.at(s, 5)
cell 2, line 2
    slices.SortFunc(s, func(a, b int) int {`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out, want)
	}
}

func TestImports(t *testing.T) {
	n := open(t)
	n.gives("rand.N(1)", "0")
	n.do("func roll() int { return rand.IntN(1) }")
	n.gives("x := 1\nimport \"math/rand\"\nimport (\n\tstr \"strings\"\n\t. \"math\"\n)\nrand.Intn(1) + roll()", "0")
	n.gives(`str.Repeat("a", int(Sqrt(4)))`, `"aa"`)
	for range 2 { // a variable may take a package's name, or a built-in's
		n.gives("path := path.Base(\"a/b\")\nmax := max(1, 2)\nfmt.Println(path, max)", "b 2")
	}
	n.gives("order := binary.BigEndian", "")
	n.gives("order.Uint16([]byte{1, 2}) + 0", "258")
	n.gives("p := plot.New()\np.Title.Text = \"t\"\np.X.Padding = 2 * vg.Inch\nfloat64(p.X.Padding)", "144")
}

func TestWholeProgram(t *testing.T) {
	n := open(t)
	n.do("type T int\nfunc (T) String() string { return \"old\" }\nfmt := 1")
	n.gives(`package main
import "fmt"
type T int
var a, b = b + 1, f()
func f() T { return 2 }
func init() { fmt.Println("init", a) }
func main() { defer fmt.Println("skipped"); fmt.Println(b); os.Exit(0) }`, "init 3\n2")
	n.gives("int(a)", "3")
}

func TestCallsComeBeforeReadsAsInGc(t *testing.T) {
	open(t).gives(`n, s := 0, []int{0}
func next() int { n++; s = []int{n, n}; return n }
fmt.Println(n, next(), n+1, len(s))
before := n
s[0] = next() * 10
fmt.Println(before, s, n+next())`, "1 1 2 2\n1 [3 3] 6")
}

func TestUserTypesAreRealToCompiledCode(t *testing.T) {
	n := open(t)
	n.do(`type celsius float64
func (c celsius) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.1fC", float64(c)), nil }
type base struct{ ID int }
type reading struct { base; Temp celsius ` + "`json:\"temp\"`" + `; hidden int; Next *reading }
func (r reading) Twice(n int) int { return 2 * n }
type timeout struct{}
func (timeout) Error() string { return "slow" }
func (timeout) retry() bool { return true }
type ints []int
func (h ints) Len() int { return len(h) }
func (h ints) Less(i, j int) bool { return h[i] < h[j] }
func (h ints) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *ints) Push(x any) { *h = append(*h, x.(int)) }
func (h *ints) Pop() any { x := (*h)[len(*h)-1]; *h = (*h)[:len(*h)-1]; return x }`)
	n.gives(`fmt.Printf("%s", must(json.Marshal(reading{base{1}, 2, 3, &reading{}})))`, `{"ID":1,"temp":"2.0C","Next":{"ID":0,"temp":"0.0C","Next":null}}`)
	n.gives(`import "text/template"
template.Must(template.New("").Parse("{{.ID}} {{.Twice 4}}")).Execute(os.Stdout, reading{})`, "0 8")
	n.gives(`h := &ints{3, 1, 2}; heap.Init(h); heap.Push(h, 0); fmt.Println(heap.Pop(h), heap.Pop(h), reflect.TypeFor[ints]().Name())`, "0 1 ints")
	n.gives(`var r interface{ retry() bool }
wrapped := fmt.Errorf("%w", timeout{})
_, ok := errors.AsType[timeout](wrapped)
fmt.Println(errors.As(io.EOF, &r), errors.As(wrapped, &r), ok)
r.retry()`, "false true true\ntrue")
}

func TestStandardFiles(t *testing.T) {
	n := open(t)
	n.gives(`w := bufio.NewWriter(os.Stdout); fmt.Fprint(w, "a"); w.Flush(); os.Stderr.WriteString("b"); log.SetFlags(0); log.Print("c"); println("d")`, "abc\nd")
	n.gives("var out io.Writer = os.Stdout\nout.(*os.File) == os.Stdout", "true")
	n.input = []string{"3 4", "five"}
	n.gives(`var a, b int; fmt.Scan(&a, &b); s := bufio.NewScanner(os.Stdin); s.Scan(); fmt.Println(a+b, s.Text(), s.Scan())`, "7 five false")
}

func TestDiscardedResultWarns(t *testing.T) {
	n := open(t)
	n.mentions("x := tensor.Ones(2)\nx.To(\"cpu\")\nx.Keep()\nx.Assign(2)", "warning: cell 1, line 2: the result of To is discarded")
	n.mentions("x.At(1).Assign(0)", "Assign changes only the result of At")
	n.do("x.Keep()\nx.Add(1);")
}

func TestRefusalsAndLimits(t *testing.T) {
	n := open(t)
	n.fails("x := 1\nruntime.Caller(0)", "line 2", "runtime.Caller cannot be used")
	n.fails("maphash.Comparable(maphash.MakeSeed(), 1)", "hash/maphash.Comparable cannot be used")
	n.fails("func grow[T any](v T) { unused := 1; grow([]T{v}) }", "instantiation cycle")
	n.fails("var big [1 << 40]byte", "larger than the limit")
	n.fails("make([]byte, 1<<45)", "out of memory")
	n.fails(strings.Repeat("(", 2000)+"1"+strings.Repeat(")", 2000), "nest more than 1000")
	n.fails("1"+strings.Repeat("+1", 50_000), "nest more than")
	n.fails(strings.Repeat("x++\n", 300_000), "the limit is 1048576")
	var params string
	for i := range 200 {
		params += fmt.Sprintf("p%d, ", i)
	}
	n.fails("func wide("+params+"last int) {}", "at most 126 parameters")
	n.gives(strings.Repeat("func() int { return ", 60)+"7"+strings.Repeat(" }()", 60), "7")
	n.gives("len([]int{"+strings.Repeat("1, ", 5000)+"})", "5000")
}
