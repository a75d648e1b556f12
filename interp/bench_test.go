package interp

import (
	"fmt"
	"testing"
)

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
