package check

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkLargeCell checks cells of one kind of line, at one and ten times the size.
func BenchmarkLargeCell(b *testing.B) {
	for name, line := range map[string]string{"variables": "x%d := 1\n", "functions": "func g%d(x int) int { return x }\n", "calls": "if true { os.Remove(\"%d\") }\n"} {
		for _, lines := range []int{2000, 20000} {
			var code strings.Builder
			for i := range lines {
				fmt.Fprintf(&code, line, i)
			}
			b.Run(fmt.Sprint(name, "/", lines), func(b *testing.B) {
				for b.Loop() {
					source := NewSource(1, "", code.String())
					if _, err := NewNotebook().Check(source); err != nil {
						b.Fatal(err)
					}
					source.Release()
				}
			})
		}
	}
}
