package interp

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-dap"

	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/tensor"
)

// A bench is a notebook under the debugger.
type bench struct {
	*notebook
	d      kernel.Debugger
	stops  chan dap.StoppedEventBody
	ended  chan string
	cancel context.CancelFunc
	calls  []kernel.Call
}

func debugging(n *notebook) *bench {
	b := &bench{notebook: n, d: n.Debugger(), stops: make(chan dap.StoppedEventBody, 16), ended: make(chan string, 1)}
	b.d.Attach(func(m dap.EventMessage) {
		if e, ok := m.(*dap.StoppedEvent); ok {
			b.stops <- e.Body
		}
	})
	return b
}

func (b *bench) breakAt(code string, lines ...int) []int {
	return b.d.SetBreakpoints(kernel.CellPath(code), code, lines)
}

func (b *bench) start(code string, breakpoints ...int) {
	b.breakAt(code, breakpoints...)
	b.count++
	ctx, cancel := context.WithCancel(b.Context())
	b.cancel = cancel
	go func(number int) {
		out := new(transcript)
		if failure := b.Execute(ctx, kernel.Cell{Code: code, Number: number}, out).Failure; failure != nil {
			out.Stream("", failure.Name)
		}
		b.ended <- out.String()
	}(b.count)
}

// next returns the reason and the stack of the next stop, or the cell's output if it ends.
func (b *bench) next() string {
	b.Helper()
	select {
	case stop := <-b.stops:
		var err error
		if b.calls, err = b.d.Stack(stop.ThreadId); err != nil {
			b.Fatal(err)
		}
		text := strings.TrimSpace(stop.Reason + " " + stop.Text)
		for _, c := range b.calls {
			text += fmt.Sprintf(", %s:%d", c.Function, c.Line)
		}
		return text
	case out := <-b.ended:
		return "ended " + out
	case <-time.After(time.Minute):
		b.Fatal("the cell neither stopped nor ended")
		return ""
	}
}

func (b *bench) same(got, want string) {
	b.Helper()
	if got != want {
		b.Fatalf("got  %s\nwant %s", got, want)
	}
}

func (b *bench) step(kind kernel.Step, want string) {
	b.Helper()
	if err := b.d.Resume(kind); err != nil {
		b.Fatal(err)
	}
	b.same(b.next(), want)
}

// locals lists a frame's variables, or the parts that the names lead to.
func (b *bench) locals(frame int, names ...string) string {
	b.Helper()
	list, err := b.d.Variables(b.Context(), b.d.Scopes(b.calls[frame].ID)[0].VariablesReference)
	for _, name := range names {
		list, err = b.d.Variables(b.Context(), list[slices.IndexFunc(list, func(v dap.Variable) bool { return v.Name == name })].VariablesReference)
	}
	if err != nil {
		b.Fatal(err)
	}
	var texts []string
	for _, v := range list {
		texts = append(texts, v.Name+"="+v.Value)
	}
	return strings.Join(texts, "; ")
}

func (b *bench) evaluate(frame int, code string) string {
	text, shown, err := b.d.Evaluate(b.Context(), b.calls[frame].ID, code)
	if err != nil {
		return err.Error()
	}
	for _, value := range shown {
		text += value.Data["text/plain"]
	}
	return text
}

func TestSteppingThroughAnEarlierCellsFunction(t *testing.T) {
	n := open(t)
	const first = `type Net struct{ w *tensor.Tensor }
func (n Net) Forward(x *tensor.Tensor) (y *tensor.Tensor) {
	// scale it
	y = x.Mul(twice(
		3))
	return y.Add(n.w)
}
func twice(v int) int {
	return 2 * v
}`
	n.do(first)
	n.do("for range 1000 { twice(1) }") // it is hot by now
	b := debugging(n)
	b.same(fmt.Sprint(b.breakAt(first, 2, 3, 5, 6, 10)), "[4 4 4 6 0]")
	b.breakAt(first, 3)
	b.start("net := Net{tensor.Ones(1)}\nout := net.Forward(tensor.Ones(2, 3))\nfmt.Print(out.Sum().Item())")
	b.same(b.next(), "breakpoint, Net.Forward:4, cell 3:2")
	b.same(b.locals(0), "n=Net{w:<float32 [1] on cpu: [1]>}; x=float32 [2 3] on cpu; y=(*tensor.Tensor)(nil)")
	b.same(b.locals(0, "n"), "w=float32 [1] on cpu: 1")
	b.same(b.locals(0, "x"), `shape=[2 3]; dtype=float32; device="cpu"; values=[[1 1 1] [1 1 1]]`)
	b.same(b.locals(1), "net=Net{w:<float32 [1] on cpu: [1]>}")
	b.step(kernel.StepIn, "step, twice:9, Net.Forward:4, cell 3:2")
	b.step(kernel.StepOut, "step, Net.Forward:4, cell 3:2")
	b.step(kernel.StepOver, "step, Net.Forward:6, cell 3:2")
	b.step(kernel.StepOver, "step, cell 3:2")
	b.step(kernel.StepOver, "step, cell 3:3")
	b.step(kernel.StepOver, "ended 42")

	b.d.Detach()
	n.gives("net.Forward(tensor.Ones(1)).Item()", "7")
	if len(b.d.Threads()) > 0 || n.notebook.Debug(false) != nil {
		t.Error("the debugger is still at work")
	}
}

func TestALiteralFromBeforeTheDebuggerDrawsAWarning(t *testing.T) {
	n := open(t)
	const code = "f := func() {\n\tfmt.Print(1)\n}"
	n.do(code)
	b := debugging(n)
	b.breakAt(code, 2)
	n.gives("f()", "warning: a func literal of cell 1 was made before the debugger was on; run that cell again to stop in it\n1")
	n.do(code)
	b.start("f()")
	b.same(b.next(), "breakpoint, a func literal in cell 3:2, cell 4:1")
	b.step(kernel.Continue, "ended 1")
}

func TestWhatIsInScope(t *testing.T) {
	b := debugging(open(t))
	b.start(`func first[T any](list []T) T {
	return list[0]
}
x := "outer"
for i := range slices.Values([]int{7, 8}) {
	if x := i * 2; x > 100 {
	} else if y := x + 1; y > 0 {
		x := []any{y}
		switch v := first(x).(type) {
		case int:
			func() {
				fmt.Print(v)
			}()
		}
	}
}`, 2, 12)
	b.same(b.next(), "breakpoint, first:2, cell 1:9")
	b.same(b.locals(0)+" | "+b.locals(1), "list=[15] | i=7; y=15; x=[15]")
	b.same(b.evaluate(0, "list"), "[15]")
	b.same(b.evaluate(0, "len(list)"), "list can be evaluated only by itself, since its type, []T, has no name outside its function")
	b.same(b.evaluate(1, "first(x)"), "15")
	b.step(kernel.Continue, "breakpoint, a func literal in cell 1:12, cell 1:11")
	b.same(b.locals(0), "v=15")
	b.step(kernel.StepOver, "step, cell 1:11")
	b.step(kernel.StepOver, "step, cell 1:5")
	b.same(b.locals(0), `i=8; x="outer"`)
	b.step(kernel.Continue, "breakpoint, first:2, cell 1:9") // which the evaluation has compiled again
	b.d.Detach()
	b.same(b.next(), "ended 1517")
}

func TestEvaluatingInAFrame(t *testing.T) {
	b := debugging(open(t))
	b.start(`type P struct{ n int }
n := 100
func global() int {
	return n
}
func f(n int, p P, m map[string]int) int {
	return n + p.n
}
fmt.Print(f(1, P{2}, map[string]int{"b": 2, "a": 1}), n)`, 4, 7)
	b.same(b.next(), "breakpoint, f:7, cell 1:9")
	b.same(b.locals(0, "m"), `["a"]=1; ["b"]=2`)
	for _, c := range [][2]string{
		{"n + global() + p.n", "103"}, {"P{n: n}", "P{n:1}"}, {"map[int]int{n: n}", "map[1:1]"},
		{`fmt.Println("é", n)`, "é 1\n"}, {"k := n * 5; k + 1", "6"}, {"k", "undefined: k"},
		{"n := 3", "n is declared already: assign to it with =, or choose another name"},
		{`n + "a"`, `invalid operation: n + "a" (mismatched types int and untyped string)`},
		{"[]int{}[n]", "panic: runtime error: index out of range [1] with length 0"},
		{"func g() {}", "functions, types, constants and imports can be declared only in a cell"},
		{"n, p.n = 10, 20", ""},
	} {
		b.same(b.evaluate(0, c[0]), c[1])
	}
	b.same(b.evaluate(1, "n++; n"), "101")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, _, err := b.d.Evaluate(ctx, b.calls[0].ID, "for {}"); err == nil {
		t.Error("an endless evaluation succeeded")
	}
	b.step(kernel.Continue, "ended 30 101")
}

func TestLookingInsideATrainingStepChangesNoResult(t *testing.T) {
	const code = `w := tensor.Ones(2)
opt := optim.NewSGD([]*tensor.Tensor{w}, 0.25)
%time opt.Minimize(func() *tensor.Tensor { return w.Sum() });
opt.Minimize(func() *tensor.Tensor {
	square := w.Mul(w)
	return square.Sum()
})
fmt.Print(w.Float64s())`
	b := debugging(open(t))
	b.start(code, 4)
	b.same(b.next(), "breakpoint, cell 1:4")
	b.step(kernel.StepIn, "step, a func literal in cell 1:5, cell 1:4")
	b.step(kernel.StepOver, "step, a func literal in cell 1:6, cell 1:4")
	b.same(b.locals(0), "square=float32 [2] on cpu")
	b.same(b.evaluate(0, "square.Add(w).Sum().Item()"), "2.625")
	if err := b.d.Resume(kernel.Continue); err != nil {
		t.Fatal(err)
	}
	if got := b.next(); !strings.HasSuffix(got, "[0.375 0.375]") {
		t.Error(got)
	}
}

func TestStoppingOnAPanic(t *testing.T) {
	b := debugging(open(t))
	b.d.StopOnPanic(true)
	b.start(`func at(list []int, i int) int {
	return list[i]
}
func safe() {
	defer func() { recover() }()
	panic("handled")
}
safe()
tensor.Scope(func() {
	defer func() { fmt.Print("deferred ") }()
	x := tensor.Ones(2)
	at(x.Shape(), 3)
})`)
	b.same(b.next(), "exception runtime error: index out of range [3] with length 1, at:2, a func literal in cell 1:12, cell 1:9")
	b.same(b.locals(0)+" | "+b.locals(1), "(panic)=runtime error: index out of range [3] with length 1; list=[2]; i=3 | x=float32 [2] on cpu")
	b.step(kernel.Continue, "ended deferred panic")
}

func TestPauseGoroutinesAndInterrupt(t *testing.T) {
	b := debugging(open(t))
	if b.d.Pause() == nil || b.d.Resume(kernel.Continue) == nil {
		t.Error("nothing runs, yet it was paused or resumed")
	}
	b.start("n := 0\nfor {\n\tn++\n}", 2)
	b.same(b.next(), "breakpoint, cell 1:2")
	b.breakAt("n := 0\nfor {\n\tn++\n}")
	if err := b.d.Resume(kernel.Continue); err != nil || b.d.Pause() != nil || !strings.HasPrefix(b.next(), "pause, cell 1:") {
		t.Fatal("the loop was not paused")
	}
	b.cancel()
	b.same(b.next(), "ended interrupt")
	if b.d.Stopped() != 0 {
		t.Error("an interrupted cell is still paused")
	}

	b.start("var wg sync.WaitGroup\nfor i := range 3 {\n\twg.Go(func() {\n\t\t_ = i\n\t})\n}\nwg.Wait()", 4)
	var seen []string
	for range 3 {
		b.same(b.next(), "breakpoint, a func literal in cell 2:4")
		if seen = append(seen, b.locals(0)); b.d.Resume(kernel.Continue) != nil {
			t.Fatal("it was not paused")
		}
	}
	slices.Sort(seen)
	b.same(fmt.Sprint(seen, b.next()), "[i=0 i=1 i=2]ended ")
}

func TestLookingKeepsNoTensor(t *testing.T) {
	b := debugging(open(t))
	b.start(`kept := tensor.Ones(2)
var alive []int
for range 2 {
	tensor.Scope(func() {
		x := tensor.Ones(3)
		x = x.Add(1)
		_ = x.Sum().Item()
	})
	alive = append(alive, tensor.Memory().Buffers)
}
func() {
	local := tensor.Ones(4)
	_ = local
}()
fmt.Print(alive)`, 13)
	b.same(b.next(), "breakpoint, a func literal in cell 1:13, cell 1:11")
	b.locals(0, "local")
	b.locals(1, "kept")
	b.evaluate(0, "local.Add(kept.Sum())")
	b.step(kernel.Continue, "ended [1 1]")
	if list, err := b.d.Globals(t.Context()); err != nil || len(list) != 2 || list[1].Value != "float32 [2] on cpu" {
		t.Errorf("got %v, %v", list, err)
	}
	b.do("kept = nil")
	if b.Settle(); tensor.Memory().Buffers != 0 {
		t.Errorf("%d buffers are alive", tensor.Memory().Buffers)
	}
}

// Probes must change no result. Stepping in makes every line and every return stop.
func TestProgramsPrintTheSameUnderTheDebugger(t *testing.T) {
	paths, _ := filepath.Glob("testdata/programs/*.go")
	for i := 0; i < len(paths); i += 3 {
		t.Run(filepath.Base(paths[i]), func(t *testing.T) {
			code, err := os.ReadFile(paths[i])
			want, _ := os.ReadFile(strings.TrimSuffix(paths[i], ".go") + ".out")
			if err != nil {
				t.Fatal(err)
			}
			b := debugging(open(t))
			b.start(string(code), 1)
			got := b.next()
			for steps := 0; !strings.HasPrefix(got, "ended "); steps++ {
				if _, err := b.d.Variables(t.Context(), b.d.Scopes(b.calls[0].ID)[0].VariablesReference); err != nil {
					t.Error(err)
				}
				kind := kernel.StepIn
				if b.breakAt(string(code)); steps > 40 {
					kind = kernel.Continue
				}
				if err := b.d.Resume(kind); err != nil {
					t.Fatal(err)
				}
				got = b.next()
			}
			b.same(got, "ended "+strings.TrimSpace(string(want)))
		})
	}
}
