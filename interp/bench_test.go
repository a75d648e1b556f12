package interp

import (
	"fmt"
	"slices"
	"testing"
	"time"

	yaegi "github.com/traefik/yaegi/interp"
)

// BenchmarkBesidePlainYaegi runs the same code in a cell and in a bare yaegi
// interpreter, in turns, and reports the best time of each for one iteration.
func BenchmarkBesidePlainYaegi(b *testing.B) {
	const n = 200_000
	for _, c := range []struct{ name, declarations, code string }{
		{"loop", "", "s := 0; for i := 0; i < N; i++ { s += i * i % 7 }"},
		{"loop in a function", "func sum(n int) int { s := 0; for i := 0; i < n; i++ { s += i * i % 7 }; return s }", "sum(N);"},
		{"floats", "", "x, y := 0.0, 1.0; for i := 0; i < N; i++ { x = x*0.5 + y; if x > 1.9 { y = -y } }"},
		{"slices", "", "v := make([]float64, 100); for i := 0; i < N; i++ { v[i%100] += v[(i+1)%100] + 1 }"},
		{"append", "", "var v []int; for i := 0; i < N; i++ { v = append(v, i) }"},
		{"maps", "", "m := map[int]int{}; for i := 0; i < N; i++ { m[i%100] += i }"},
		{"calls", "func add(a, b int) int { return a + b }", "s := 0; for i := 0; i < N; i++ { s = add(s, i) }"},
		{"methods", "type T struct{ n int }\nfunc (t *T) Add(n int) { t.n += n }\ntype I interface{ Add(int) }", "var t I = &T{}; for i := 0; i < N; i++ { t.Add(i) }"},
	} {
		b.Run(c.name, func(b *testing.B) {
			declarations := fmt.Sprintf("const N = %d\n%s", n, c.declarations)
			notebook := open(b)
			notebook.do(declarations)
			var ours, theirs []time.Duration
			for b.Loop() {
				plain := yaegi.New(yaegi.Options{})
				if _, err := plain.Eval(declarations + "\nfunc run() {" + c.code + "}"); err != nil {
					b.Fatal(err)
				}
				theirs = append(theirs, timed(func() {
					if _, err := plain.Eval("run()"); err != nil {
						b.Fatal(err)
					}
				}))
				ours = append(ours, timed(func() { notebook.do(c.code) }))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(slices.Min(ours))/n, "ns/cell")
			b.ReportMetric(float64(slices.Min(theirs))/n, "ns/yaegi")
			b.ReportMetric(float64(slices.Min(ours))/float64(slices.Min(theirs)), "ratio")
		})
	}
}

// BenchmarkCompletion completes in a notebook of 200 cells, each of which depends on
// the one before.
func BenchmarkCompletion(b *testing.B) {
	n := open(b)
	n.do("type layer0 struct{}\nfunc step0() int { return 0 }")
	for i := 1; i <= 200; i++ {
		n.do(fmt.Sprintf(`type layer%d struct { inner *layer%d; w *tensor.Tensor }
			func (l *layer%[1]d) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Mul(l.w) }
			func step%[1]d() int { return step%[2]d() + 1 }
			model%[1]d := &layer%[1]d{}`, i, i-1))
	}
	for _, code := range []string{"model200.w.Ma", "for i := range 3 { fmt.Println(mod", "nn.New"} {
		b.Run(code, func(b *testing.B) {
			for b.Loop() {
				if len(n.Complete(code, len(code)).Items) == 0 {
					b.Fatal("no completion")
				}
			}
		})
	}
}

func BenchmarkTrivialCell(b *testing.B) {
	n := open(b)
	for b.Loop() {
		n.gives("1 + 1", "2")
	}
}
