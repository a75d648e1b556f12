package interp

import (
	"strings"
	"testing"
)

// rerun runs the next cell under the id of the one that the test runs again.
func (n *notebook) rerun() *notebook {
	n.id = "again"
	return n
}

func TestAFailedOrStoppedRerunLosesNothing(t *testing.T) {
	n := open(t)
	n.do("trouble := func() {}\nfunc fit(v float64) *tensor.Tensor { trouble(); return tensor.Full(v) }")
	n.rerun().do("model := fit(7)\nscores := []float64{0.9}")
	n.do(`trouble = func() { panic("diverged") }`)
	n.rerun().fails("model := fit(8)\nscores := []float64{0.1}", "diverged")
	n.do("trouble = func() { println(); select {} }")
	n.interruptAtOutput = true
	n.rerun().fails("model := fit(9).Item()\nscores := 0", "interrupt")
	n.gives("fmt.Println(model.Item(), scores)", "7 [0.9]")
}

func TestRerunGivesUpOnlyWhatItMust(t *testing.T) {
	n := open(t)
	n.do("tensor.SetMemoryLimit(6 << 20)\nsize, fail := 1<<20, false")
	const cell = "w := tensor.Ones(size)\nif fail { panic(\"late\") }\nsmall, notes := tensor.Ones(2), []any{\"kept\"}"
	for range 2 {
		n.rerun().do(cell)
		n.gives("func dim() int { return w.Dim(0) }\ndim()", "1048576")
	}
	n.do("fail = true")
	if out, _ := n.rerun().run(cell); strings.Contains(out.String(), "gave up") {
		t.Errorf("w has its new value, and nothing else was in the way:\n%s", out)
	}
	n.gives("fmt.Println(small.Len(), notes)", "2 [kept]")

	n.do("size = 1 << 30")
	n.rerun().fails(cell, "memory")
	n.gives("dim()", "1048576")

	n.rerun().fails("func build() *tensor.Tensor { tensor.Ones(1 << 20).Sum().Item(); panic(\"half way\") }\nw := build()\nsmall := 1", "half way", "gave up", ": w")
	n.fails("w", "given up")
	n.fails("dim()", "given up")
	n.gives("small.Len()", "2")
}

func TestRerunGivesUpWhatAClosureHolds(t *testing.T) {
	n := open(t)
	n.do("tensor.SetMemoryLimit(6 << 20)")
	for range 3 {
		n.gives("dim := func() func() int { w := tensor.Ones(1 << 20); return func() int { return w.Dim(0) } }()\ndim()", "1048576")
	}
}

func TestRerunKeepsWhatItOrAGoroutineCanRead(t *testing.T) {
	n := open(t)
	n.do("tensor.SetMemoryLimit(6 << 20)\nask, answer := make(chan int), make(chan int)")
	n.rerun().do("w := tensor.Ones(1 << 20)")
	n.do("func read() *tensor.Tensor { return w }\npeek := func() *tensor.Tensor { return w }")
	for _, reader := range []string{"w", "read()", "peek()"} {
		n.rerun().fails("w := tensor.Ones(1 << 20).Add("+reader+")", "memory")
		n.gives("w.Dim(0)", "1048576")
	}
	n.do("go func() { for range ask { answer <- read().Dim(0) }; close(answer) }()")
	n.rerun().fails("w := tensor.Ones(1 << 20)", "memory", "w")
	n.gives("ask <- 1\n<-answer", "1048576")
}
