package interp

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// inEachTier runs a test with no promotion, with promotion at once, at a few random counts,
// and as a user has it.
func inEachTier(t *testing.T, test func(*notebook)) {
	for _, tier := range []string{"yaegi", "fast", "random:1", ""} {
		t.Run("tier="+tier, func(t *testing.T) {
			t.Setenv("GRADBOOK_TIER", tier)
			test(open(t))
		})
	}
}

// expectOneOutput runs the cells in each tier. Their output and tracebacks must be yaegi's.
func expectOneOutput(t *testing.T, cells ...string) (outputs []string) {
	inEachTier(t, func(n *notebook) {
		for i, code := range cells {
			out, _ := n.run(code)
			if i == len(outputs) {
				outputs = append(outputs, out.String())
			} else if out.String() != outputs[i] {
				n.Errorf("%s\ngave:\n%.2000s\nand in yaegi:\n%.2000s", code, out, outputs[i])
			}
		}
	})
	return outputs
}

func TestEveryOperatorIsTheSameInBothTiers(t *testing.T) {
	const (
		arithmetic = "+ - * / == != < <= > >="
		integer    = arithmetic + " % & | ^ &^ << >>"
		bits       = "{0, 1, 7, 33, -1, -128, math.MinInt64, 1<<53 + 1}"
		reals      = "{0, math.Copysign(0, -1), 1, -2.5, 0.1, 3e9, 1e30, 1e-42, math.Inf(1), math.NaN()}"
	)
	targets := strings.Fields("int int8 int16 int32 uint8 uint16 uint32 uint64 float32 float64")
	cells := []string{"func try(f func()) { defer func() { if r := recover(); r != nil { fmt.Print(r) } }(); f() }"}
	add := func(typ, values, operators string, more ...string) {
		var body strings.Builder
		for op := range strings.FieldsSeq(operators) { // on slots and trees, to a slot, a tree and a branch
			fmt.Fprintf(&body, "try(func() { x, y := *p, *q; fmt.Print(x %[1]s y, *p %[1]s y, x %[1]s *q, *p %[1]s *q, "+
				"[]any{(x %[1]s y) == (*p %[1]s y), (x %[1]s *q) == (*p %[1]s *q)}) })\n", op)
			if strings.Contains("== != <= >=", op) {
				fmt.Fprintf(&body, "if x %s y { fmt.Print(1) }\n", op)
			}
		}
		cells = append(cells, fmt.Sprintf("var values []%s\nfor _, v := range %s { values = append(values, %[1]s(v)) }\n"+
			"for _, x := range values { for _, y := range values { p, q := new(x), new(y)\n%[3]s}; fmt.Println(%s) }",
			typ, values, &body, strings.Join(more, ", ")))
	}
	for _, typ := range targets {
		more := []string{"-x", "min(x, values[3], values[2])", "max(values[len(values)-1], x)"}
		for _, to := range targets {
			more = append(more, to+"(x)")
		}
		if strings.HasPrefix(typ, "float") {
			add(typ, "[]float64"+reals, arithmetic, append(more[:3:3], "float32(x)", "float64(x)", "int(x)", "int32(x)", "uint8(x)", "uint64(x)")...)
		} else {
			add(typ, "[]int64"+bits, integer, append(more, "^x", "string(rune(x))")...)
		}
	}
	add("string", `[]string{"", "a", "é\xff"}`, "+ == != < <= > >=", "min(x, `b`)", "max(x, `b`)", "len(x+x)", "[]rune(x)", "string([]byte(x))")
	add("complex64", "[]complex128{0, 1i, 2 - 3i}", "+ - * / == !=", "-x", "complex128(x)", "complex(imag(x), real(x))")
	add("complex128", "[]complex128{0, 1i, 2 - 3i}", "+ - * / == !=", "-x", "complex64(x)", "complex(imag(x), real(x))")
	add("bool", "[]bool{false, true}", "== != && ||", "!x")
	for i, out := range expectOneOutput(t, cells...)[1:] {
		if strings.Contains(out, "compile") || len(out) < 50 {
			t.Errorf("%s\ngave %s", cells[i+1], out)
		}
	}
}

// Values of each size have a way of their own through slots, calls and receivers.
func TestSmallValuesOfEverySizeAreTheSameInBothTiers(t *testing.T) {
	var cells []string
	for _, size := range []int{0, 1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 24, 300} {
		cells = append(cells, strings.ReplaceAll(`type vN [N]byte
func (v vN) String() string { return fmt.Sprintf("%x", v[:]) }
func (v vN) turned(by byte) vN { for i := range v { v[i] += by + byte(i) }; return v }
func pickN(first bool, a, b vN) vN { r := a.turned(1); if first { return r }; return b }
func playN() {
	var row struct{ before byte; v vN; after byte }
	list, seen := []vN{{}, {}}, map[vN]vN{}
	for i := range 50 {
		row.before, row.after = 0xaa, 0xbb
		var held interface{ turned(byte) vN } = &list[i]
		row.v = pickN(i%3 > 0, held.turned(byte(i)), row.v)
		list = append(list, row.v)
		list[i], list[i+2] = list[i+2], list[i]
		seen[list[i]] = seen[row.v].turned(2)
	}
	fmt.Println(row, list[7], &list[49], seen)
}
playN()`, "N", fmt.Sprint(size)))
	}
	for i, out := range expectOneOutput(t, cells...) {
		if !strings.HasPrefix(out, "{170 ") {
			t.Errorf("%s\ngave %s", cells[i], out)
		}
	}
}

func TestAnInterruptNamesALineOfTheLoopThatRuns(t *testing.T) {
	inEachTier(t, func(n *notebook) {
		n.do("xs, total := make([]struct{}, 1<<40), 0")
		n.interruptAtOutput = true
		n.fails("for range xs[:1] { total++ }\nfmt.Println()\nfor i := range xs { total += i }\nfor range xs[:1] { total-- }\ntotal", "line 3")
	})
}

func TestFailuresAreTheSameInBothTiers(t *testing.T) {
	cells := []string{`type shape interface{ area() int }
type square struct{ side int; more *square }
func (s square) area() int { return s.side * s.side }
func at(xs []int, i int) int { return xs[i] }
func twice(f func(int)) {
	for i := range 100 {
		f(i)
	}
}
var none *square
xs, text, grid, counts := make([]int, 90), strings.Repeat("a", 90), new([90]int8), map[string]int{}`}
	for _, code := range []string{
		"_ = at(xs, i)", "xs[i]++", "xs[89-i] = 1", "_ = text[i]", "grid[uint64(i/90)<<63]++", "_ = xs[:i+1]", "_ = text[i+1:]", "_ = grid[:i+1]",
		"_ = xs[1:i/2+1:(100-i)/2+40]", "_ = 1 / (90 - i)", "_ = 1 << (89 - i)", "_ = make([]int, 89-i)", "_ = [1]int(xs[i:])",
		"s := &square{}; if i == 90 { s = s.more }\ns.side++",
		"var s shape = &square{}; if i == 90 { s = none }\ns.area()",
		"var s shape = square{}; if i == 90 { s = nil }\ns.area()",
		"var v any = i; if i == 90 { v = text }\n_ = v.(int)",
		"var v any = square{}; if i == 90 { v = i }\n_ = v.(shape)",
		"var v any = i; if i == 90 { v = xs }\n_ = v == v",
		"m := map[any]int{}; var v any = i; if i == 90 { v = xs }\nm[v]++",
		"m := counts; if i == 90 { m = nil }\nm[text]++",
		"m := counts; if i == 90 { m = nil }\nm[text] = 1",
		"f := runtime.Gosched; if i == 90 { f = nil }\nf()",
		"f := runtime.Gosched; if i == 90 { f = nil }\ndefer f()",
		"c := make(chan int, 1); if i == 90 { close(c) }\nc <- 1",
		"defer func() { _ = at(xs, i) }()\n_ = strings.Repeat(text, 89-i)",
		"slices.SortFunc(xs[:2], func(a, b int) int {\nreturn at(xs, i) })",
		"sort.Slice(xs[:2], func(a, b int) bool {\nreturn at(xs, i) < 0 })",
		"x := tensor.Ones(2)\nif i == 90 { x.Release() }\n_ = x.Sum()",
		"if i == 90 { os.Exit(4) }",
	} {
		cells = append(cells, "twice(func(i int) {\n"+code+"\n})", "for i := range 100 {\n"+code+"\n}")
	}
	for i, out := range expectOneOutput(t, append(cells, "len(counts)")...)[1:len(cells)] {
		if !strings.Contains(out, ", line ") || strings.Contains(out, "compile") {
			t.Errorf("%s\ngave %s", cells[i+1], out)
		}
	}
}

func TestACallKeepsItsStateAsItChangesTiers(t *testing.T) {
	inEachTier(t, func(n *notebook) {
		n.gives(`type pair struct{ a, b int }
func work(fail bool) (total int, note string) {
	defer func() {
		for range 100 { total++ }
		if recover() != nil { note += "!" }
	}()
	p, seen, shared := pair{1, 2}, map[int]int{}, 0
	add := func() { shared++ }
	for i := range 100 { seen[i] = i }
	for _, r := range "né" {
		for k, v := range seen {
			defer func() { total++ }()
			p.a += k - v + 1
			add()
		}
		note += string(r)
	}
	total = p.a + p.b + shared
	if fail { panic("late") }
	return total, note
}
fmt.Println(work(true))
fmt.Println(work(false))`, "703 né!\n703 né")
	})
}

func TestHotCodeFollowsRedefinitions(t *testing.T) {
	inEachTier(t, func(n *notebook) {
		n.do(`type unit struct{}
func (unit) size() int { return 1 }
func step() int { return 1 }
scale := 1
var boxed any = unit{}
func total() (sum int) {
	for range 100 {
		sum += scale * step() * boxed.(interface{ size() int }).size()
		if _, ok := boxed.(fmt.Stringer); ok { sum++ }
	}
	return sum
}`)
		n.gives("total()", "100")
		n.gives("func step() int { return 2 }\ntotal()", "200")
		n.gives("scale := 3\ntotal()", "600")
		n.gives("func (unit) size() int { return 5 }\ntotal()", "3000")
		n.gives("func (unit) String() string { return `` }\ntotal()", "3100")
		n.do("peek := func() (sum int) { for range 100 { sum += scale }; return sum }\npeek();")
		n.run("%drop scale")
		n.fails("peek()", "scale")
	})
}

func TestBothTiersHaveOneLimitOfDepth(t *testing.T) {
	for _, tier := range []string{"yaegi", ""} {
		t.Setenv("GRADBOOK_TIER", tier)
		n := open(t)
		n.fails("func endless(n int) int { return endless(n+1) + 1 }\nendless(0)", "more than 128255 deep", "(128255 calls)")
	}
}

func TestBothTiersLetGoOfDeadTensorsAtOnce(t *testing.T) {
	outputs := expectOneOutput(t, `type box struct{ t *tensor.Tensor }
func split(t *tensor.Tensor) (a, b *tensor.Tensor) { return t.Copy(), t.Copy() }
func fail(t *tensor.Tensor) { u := t.Copy(); _ = make([]int, -u.Dim(0)); _ = u.Copy() }
tensor.SetMemoryLimit(9 << 20)
func() {
	x := tensor.Ones(1 << 19)
	for range 6 {
		b := box{x}
		list := append([]*tensor.Tensor(nil), b.t)
		x, _ = split(list[0])
		func() { defer func() { recover() }(); fail(x) }()
		func(t *tensor.Tensor) func() { return func() { t.Dim(0) } }(x.Copy())()
		_ = tensor.Ones(3 << 19)
	}
}()`, "tensor.Memory().Live")
	if outputs[0] != "" || outputs[1] != "0" {
		t.Error(outputs)
	}
}

func TestAScopeReleasesWhatItsClosuresAssignToItsLocals(t *testing.T) {
	inEachTier(t, func(n *notebook) {
		n.gives(`tensor.Scope(func() {
	h, list := tensor.Ones(), []*tensor.Tensor{}
	for range slices.Values([]int{1, 2, 3}) {
		tensor.Scope(func() { h = h.Add(1); list = append(list, h.Mul(2)) })
	}
	fmt.Println(h.Item(), list[0].Item(), list[2].Item())
})
tensor.Memory().Live`, "4 4 8\n0")
		n.gives(`var read func() float64; var write func()
tensor.Scope(func() {
	h := tensor.Ones()
	read, write = func() float64 { return h.Item() }, func() { h = h.Add(1) }
	tensor.Scope(write)
})
tensor.Scope(write)
read()`, "3")
	})
}

func TestAnInterruptStopsHotCode(t *testing.T) {
	inEachTier(t, func(n *notebook) {
		n.do("func fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }\nleft := 0")
		for _, code := range []string{"fib(90)", "for i := 0; i >= 0; i &= 7 { i++ }", "for { _ = math.Sqrt(2) }"} {
			n.interrupt = 100 * time.Millisecond
			n.fails("defer func() { left++ }()\n"+code, "interrupt")
		}
	})
}

func TestAHotCallAllocatesNothing(t *testing.T) {
	t.Setenv("GRADBOOK_TIER", "")
	n := open(t)
	n.gives(`type vector struct{ x, y float64 }
type meter interface{ measure() float64 }
func (v vector) measure() float64 { return math.Hypot(v.x, v.y) }
func (v vector) plus(w vector) vector { return vector{v.x + w.x, v.y + w.y} }
func fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }
func first[T any](xs []T) T { return xs[0] }
var mu sync.Mutex
func locked() (n int) { mu.Lock(); defer mu.Unlock(); return 1 }
var m meter = vector{3, 4}
counts, list, pipe, x := map[vector]int{}, make([]vector, 1, 2), make(chan vector, 1), tensor.Ones(3)
less := func(i, j int) bool { return i < j }
found := func(i int) bool { return less(5, i) }
hot := func() {
	v := first(list).plus(vector{m.measure(), float64(fib(5) + locked() + x.Dim(0) + sort.Search(9, found))})
	counts[v]++
	list = append(list[:1], v)
	pipe <- v
	_, _ = m.(vector)
	_ = strings.TrimSpace(" a ")
	<-pipe
}
for range 100 { hot() }
testing.AllocsPerRun(100, hot)`, "0")
}
