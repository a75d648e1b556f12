package interp

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each program in testdata has the output of go run beside it.
func TestProgramsPrintWhatCompiledGoPrints(t *testing.T) {
	paths, err := filepath.Glob("testdata/programs/*.go")
	if err != nil || len(paths) == 0 {
		t.Fatal("no programs: ", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".go"), func(t *testing.T) {
			code, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			want, err := os.ReadFile(strings.TrimSuffix(path, ".go") + ".out")
			if err != nil {
				t.Fatal(err)
			}
			if out, failed := open(t).run(string(code)); failed || out.String() != strings.TrimSpace(string(want)) {
				t.Errorf("got:\n%s\nwant:\n%s", out, want)
			}
		})
	}
}
