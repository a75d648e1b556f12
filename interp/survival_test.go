package interp

import (
	"strings"
	"testing"
	"time"

	_ "github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

func TestInterruptStopsEverythingAndKeepsVariables(t *testing.T) {
	n := open(t)
	n.do("kept := 1\nvar mu sync.Mutex")
	for _, code := range []string{
		"for {}", "again: goto again", "select {}", "make(chan int) <- 1", "for range make(chan int) {}", "time.Sleep(time.Hour)",
		"for { func() { defer func() { recover() }(); for {} }() }",
		"defer func() { for {} }(); for {}",
		"sort.Slice(make([]int, 9), func(i, j int) bool { for {} })",
		"next, _ := iter.Pull(func(func(int) bool) { for {} }); next()",
		"mu.Lock(); defer mu.Unlock(); for {}",
		"var wg sync.WaitGroup; wg.Go(func() { for {} }); wg.Wait(); kept = 2",
		"!sleep 100",
	} {
		n.interrupt = 50 * time.Millisecond
		n.fails(code, "interrupt")
	}
	n.gives("fmt.Println(kept, mu.TryLock())", "1 true")
}

func TestAbandonedCellNeverRunsAnotherStatement(t *testing.T) {
	n := open(t)
	n.do("r, w := io.Pipe()\nsteps := 0\nleft := make(chan int, 1)")
	n.interruptAtOutput = true
	n.fails("defer close(left); defer func() { steps++ }()\ntensor.Scope(func() {\n\ttensor.Ones(9)\n\tio.ReadFull(io.MultiReader(announce{}, r), make([]byte, 1))\n\tsteps++\n})\nsteps++\n"+
		"type announce struct{}\nfunc (announce) Read([]byte) (int, error) { println(); return 0, io.EOF }", "interrupt", "line 4")
	n.gives("live := tensor.Memory().Live\nw.Close()\n<-left\nfmt.Println(steps, live)", "0 0")
}

func TestFaultsEndOnlyTheirOwnWork(t *testing.T) {
	n := open(t)
	n.do("kept := 1")
	n.fails("type loop struct{}\nfunc (l loop) String() string { return fmt.Sprint(l) }\nfmt.Println(loop{})", "stack overflow", "loop.String", "calls)")
	n.fails("func deep(n int) { if n == 0 { panic(\"bottom\") }; deep(n - 1) }\ndeep(2000)", "bottom", "(2001 calls)")
	n.fails("os.Exit(3)", "status 3")
	n.fails(`log.Fatal("last words")`, "last words", "status 1")
	n.fails("runtime.Goexit()", "Goexit")
	n.fails("var mu sync.Mutex\nmu.Unlock()", "unlock of unlocked")
	n.fails("sync.NewCond(&mu).Wait()", "unlock of unlocked")
	n.fails("m := map[int]any{}\nm[0] = m\npanic(m)", "a value of type map[int]")
	n.fails("panic(nil)", "nil argument")
	n.fails("flag.NewFlagSet(\"\", flag.ExitOnError).Parse([]string{\"-x\"})", "not defined")
	n.do("var wg sync.WaitGroup")
	n.gives("counts := map[int]int{}\nfor range 4 { wg.Go(func() { for i := range 2000 { counts[i] = i } }) }\nwg.Wait()\nlen(counts)", "2000")
	n.gives("kept", "1")
}

// eventually waits for a goroutine's output.
func eventually(t *testing.T, out *transcript, want string) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !strings.Contains(out.String(), want); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%q never came: %s", want, out)
		}
	}
}

func TestGoroutinesOutliveTheirCell(t *testing.T) {
	n := open(t)
	first, _ := n.run(`gate := make(chan int)
go func() { defer fmt.Println("stopped"); x := tensor.Full(3); <-gate; fmt.Println(x.Item()); select {} }()
timer := time.AfterFunc(time.Hour, func() { panic("in a timer") })`)
	n.do("timer.Reset(0);")
	eventually(t, first, "in a timer")
	n.interrupt = 20 * time.Millisecond
	n.fails("for {}", "interrupt")
	n.do("gate <- 1")
	eventually(t, first, "\n3")
	n.do("%reset")
	eventually(t, first, "stopped")
	n.fails("gate", "undefined: gate")
}

func TestScopeKeepsWhatLeavesAFunction(t *testing.T) {
	n := open(t)
	n.do(`type holder struct{ t *tensor.Tensor; list []*tensor.Tensor }
var (
	global *tensor.Tensor; h holder; p *holder; f func() float64; boxed any; twice **tensor.Tensor
	byKey = map[int]*tensor.Tensor{}; slots = make([]*tensor.Tensor, 2); inbox = make(chan *tensor.Tensor, 2); gate = make(chan int)
)
one := func() *tensor.Tensor { return tensor.Ones() }`)
	for store, read := range map[string]string{
		"global = one()":                                          "global.Item()",
		"h.list = append(h.list, one())":                          "h.list[0].Item()",
		"h = holder{t: one()}":                                    "h.t.Item()",
		"q := &holder{}; p = q; q.t = one()":                      "p.t.Item()",
		"var t *tensor.Tensor; twice = &t; t = one()":             "(*twice).Item()",
		"byKey[0] = one()":                                        "byKey[0].Item()",
		"slots[0] = one()":                                        "slots[0].Item()",
		"copy(slots[1:], []*tensor.Tensor{one()})":                "slots[1].Item()",
		"inbox <- one()":                                          "(<-inbox).Item()",
		"select { case inbox <- one(): default: }":                "(<-inbox).Item()",
		"t := one(); f = func() float64 { return t.Item() }":      "f()",
		"boxed = []holder{{t: one()}}":                            "boxed.([]holder)[0].t.Item()",
		"go func(t *tensor.Tensor) { <-gate; inbox <- t }(one())": "gate <- 1; (<-inbox).Item()",
	} {
		n.gives("tensor.Scope(func() { "+store+" })\n"+read, "1")
	}
	n.gives(`before := tensor.Memory().Buffers
tensor.Scope(func() {
	parts, named := make([]*tensor.Tensor, 3), map[int]holder{}
	for i := range parts { parts[i], named[i] = one(), holder{t: one()} }
	tensor.Stack(0, parts...)
})
tensor.Memory().Buffers - before`, "0")
}

func TestDeadTemporariesHoldNoMemory(t *testing.T) {
	n := open(t)
	n.do("tensor.SetMemoryLimit(10 << 20)")
	n.gives("func chain() int { x := tensor.Zeros(1 << 20); for range 3 { x = x.Add(1).Mul(2).Neg() }; return x.Dim(0) }\nchain()", "1048576")
	n.do("a := tensor.Zeros(2 << 20)\na = nil\nb := tensor.Zeros(2 << 20)\nb := 0\nc := tensor.Zeros(2 << 20)")
}

func TestAQueuedFaultFailsItsOwnCell(t *testing.T) {
	n := open(t)
	n.do("%device queued\nx, bad := tensor.Ones(3), tensor.Arange(9)")
	n.fails("y := x.Take(0, bad)", "range")
	n.fails("x.Take(0, bad)\npanic(\"first\")", "first")
	n.gives("x.Sum().Item()", "3")
}

func TestCloseReleasesEverything(t *testing.T) {
	n := open(t)
	n.do("x := tensor.Ones(9)\ntape := autodiff.Watch(x)\ny := x.Exp()\ngo func() { z := x.Neg(); for { z.Sum().Item() } }()")
	n.Close()
	if m := tensor.Memory(); m.Live != 0 || m.Buffers != 0 || m.Cached != 0 {
		t.Errorf("after Close: %+v", m)
	}
}
