package tests

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// TestExampleNotebooks runs each notebook, made small through its parameters.
func TestExampleNotebooks(t *testing.T) {
	type figure struct {
		label  string
		lo, hi float64
	}
	examples := map[string]struct {
		parameters string
		prints     []string
		figure     figure
	}{
		"tour": {"steps=50", []string{"[0 0 0] [1 2 3]", "[2 4 6]", "second derivative", "y = 3.0x -1.0"}, figure{}},
		"memory": {
			"mebibytes=1 rounds=10",
			[]string{"live tensors: 1\nfloat32", "live tensors: 1\nname", "peak with a Scope: 2 MiB", "live tensors: 0"}, figure{},
		},
		"digits": {"epochs=5", []string{"9,610 parameters"}, figure{"test accuracy:", 0.9, 1}},
		"sweep":  {"epochs=3", []string{"4 rows of Result", "0.03/valid: "}, figure{"accuracy:", 0.85, 1}},
		"lenet":  {"epochs=1 folder=" + filepath.Join(dataSets(), "mnist"), []string{"61,706 parameters"}, figure{"test accuracy:", 0.9, 1}},
		"tables": {"rows=500", []string{"Norway: 300 flights"}, figure{"typical error:", 2, 4}},
		"images": {"epochs=2", []string{"32 images"}, figure{"test accuracy:", 0.8, 1}},
		"gan":    {"epochs=20", []string{"32 images"}, figure{"spread of a pixel:", 0.05, 0.4}},
		"lora":   {"steps=200", []string{"The dog says woof.\n", "The dog says ouaf in French.\n", "The cow says meuh in French.\n"}, figure{}},
		// Guessing among the characters of the built-in text has a loss of 3.6.
		"gpt": {"layers=1 heads=2 width=32 context=16 steps=100 rate=0.005", []string{"TransformerBlock(32)"}, figure{"validation loss:", 1, 3}},
	}
	for _, path := range must(filepath.Glob("../notebooks/*.ipynb")) {
		name := strings.TrimSuffix(filepath.Base(path), ".ipynb")
		t.Run(name, func(t *testing.T) {
			example, ok := examples[name]
			if !ok {
				t.Fatal("this notebook has no entry in the test")
			}
			argv := []string{gradbook(t), "run", must(filepath.Abs(path))}
			// A folder's name may have spaces, so it comes last.
			for _, parameter := range strings.SplitN(example.parameters, " ", strings.Count(example.parameters, "=")) {
				argv = append(argv, "-p", parameter)
			}
			stdout, stderr := newUser(t).run(0, argv...)
			contains(t, stdout, example.prints...)
			if strings.Contains(strings.ToLower(stderr), "warning") {
				t.Errorf("the notebook draws a warning:\n%s", stderr)
			}
			if f := example.figure; f.label != "" {
				found := regexp.MustCompile(f.label + ` ([0-9.]+)`).FindStringSubmatch(stdout)
				if found == nil {
					t.Fatalf("no %q in:\n%s", f.label, stdout)
				}
				if x := must(strconv.ParseFloat(found[1], 64)); x < f.lo || x > f.hi {
					t.Errorf("%s %v, want %v to %v", f.label, x, f.lo, f.hi)
				}
			}
		})
	}
}
