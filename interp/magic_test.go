package interp

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMemoryMagics(t *testing.T) {
	n := open(t)
	n.gives("%who", "The notebook has no variables.")
	n.do("x := tensor.Zeros(1 << 20)\nmodel := nn.NewLinear(2, 3)\nrate := 0.1\nfunc size() int { return x.Dim(0) }")
	n.mentions("%who", "x       *tensor.Tensor   2      4.0 MiB   [1048576] float32 cpu", "[3 2] [3] float32 cpu", "rate    float64")
	n.fails("%drop x nope", "no nope, so nothing was dropped")
	n.do("%drop x")
	n.mentions("%mem", "cpu", "cell 2", "The last cell released 4.0 MiB")
	n.fails("x", "dropped in cell 5")
	n.fails("size()", "dropped in cell 5")
	n.gives("%reset\nx := 2\nx\n%who", "2\nname   type   cell   bytes   tensors\nx      int    9")
}

func TestTimingMagics(t *testing.T) {
	n := open(t)
	n.mentions("%%time\nx := tensor.Ones(8, 8)\nx.Dim(0)", "Wall time: ", "\n8")
	n.mentions("%%profile\nfor range 3 { x = x.MatMul(x) }", "operation", "MatMul", " 3 ", "(whole cell)")
	n.mentions("%timeit x.Dim(0) + 1 // sum", "a run (median of")
	n.fails("y := 1\n%timeit nope()", "line 2", "undefined: nope")
	n.fails("%%time\n\npanic(1)", "line 3")
	n.fails("%time", "write %%time")
}

func TestWhoCountsWhatItCannotName(t *testing.T) {
	n := open(t)
	n.do("x := tensor.Zeros(3)\nsame := x.Reshape(3, 1)")
	if out, _ := n.run("tensor.Zeros(99);\n%who"); strings.Contains(out.String(), "more") {
		t.Errorf("all is named, and yet:\n%s", out)
	}
	n.do("inbox := make(chan *tensor.Tensor, 1)\ninbox <- tensor.Zeros(1 << 18)\nf := func(t *tensor.Tensor) func() int { return t.Len }(tensor.Zeros(1 << 19))")
	n.mentions("%who", "hold 3.0 MiB more")
}

func TestTimingOneLine(t *testing.T) {
	n := open(t)
	n.mentions("%time x := tensor.Ones(2, 2)\n  %time x.Len()", "Wall time: ", "\n4")
	n.fails("  %time  x.Len(1)", "    %time  x.Len(1)\n                 ^")
	if out, failed := n.run("%%timeit\ny := x.Neg()\ny.MatMul(x)"); failed || strings.Contains(out.String(), "warning") || !strings.Contains(out.String(), "a run") {
		t.Errorf("%%%%timeit gave:\n%s", out)
	}
	n.fails("y", "undefined: y")
	for code, want := range map[string]string{
		"%timeit x.MatMul(nope)":      "    %timeit x.MatMul(nope)\n                     ^",
		"%timeit x.Reshape(3)":        "\ncell 6, line 1\n    %timeit x.Reshape(3)",
		"%timeit os.Chdir(\"\\x00\")": "chdir",
		"%timeit -n 10 x.Len()":       "chooses the counts",
	} {
		n.count = 5
		if out, failed := n.run(code); !failed || !strings.Contains(out.String(), want) || strings.Contains(out.String(), "func") || strings.Count(out.String(), "%timeit") > 1 {
			t.Errorf("%s gave:\n%s", code, out)
		}
	}
}

func TestQuestions(t *testing.T) {
	n := open(t)
	n.do("x := tensor.Ones(2, 3) // really?\ns := `\nwhy?\n`")
	for _, code := range []string{"x?", "?x", " x ??", "??x"} {
		n.mentions(code, "var x *tensor.Tensor", "[2 3] float32")
	}
	n.mentions("x.T().MatMul?\nnn.NewLinear()?\n1 + 1", "MatMul(u", "NewLinear(", "\n2")
	n.mentions("%%bash?\n%who?", "with bash", "list the variables")
	n.mentions("?", "%drop NAME...")
	n.fails("nope?", "no help for nope")
}

func TestMagicsOfOtherKernels(t *testing.T) {
	n := open(t)
	n.gives("func get() int { return late }\n%%\nlate := 3\nget()", "3")
	n.do("%%")
	n.do("%reset -f")
	for code, advice := range map[string]string{
		"%pip install numpy": "%get", "%matplotlib inline": "display.Line", "%whos": "%who", "%%html\n<b>(</b>": "display.HTML",
		"%load_ext autoreload": "./layers", "%bash": "write %%bash", "%run a.ipynb": "gradbook run a.ipynb",
	} {
		n.fails(code, advice)
	}
}

func TestCellsThatAreNotGo(t *testing.T) {
	t.Chdir(t.TempDir())
	n := open(t)
	n.gives("%%writefile lib/twice.go\nfunc twice(v int) int {\n\treturn 2 * v", "Wrote lib/twice.go")
	n.gives("%%writefile -a \"lib/twice.go\"\n}", "Added to lib/twice.go")
	n.gives("%run lib/twice.go\ntwice(4)", "8")
	n.mentions("%%writefile notes\n%who\n!ls\n\n", "Wrote")
	n.gives("string(must(os.ReadFile(\"notes\")))", `"%who\n!ls\n\n"`)
	n.fails("%%writefile lib\nx", "%%writefile", "lib")
	n.fails("%%writefile\nx", "needs an argument")
	n.gives("%%sh\nfor i in 1 2; do\r\n  echo \"$i%\"\ndone", "1%\n2%")
	n.fails("%%sh\necho oh >&2\nexit 4", "oh", "exit status 4")
	n.interruptAtOutput = true
	n.fails("%%sh\necho; sleep 100", "interrupt")
}

func TestSystemMagics(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(".")
	t.Setenv("GRADBOOK_TEST_TOKEN", "")
	if err := os.WriteFile(filepath.Join(dir, "lib.go"), []byte("package lib\r\n\r\nfunc Seven() int { return 7 }\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	n := open(t)
	n.mentions("%cd \""+dir+"\"\n%load lib.go\nSeven()", filepath.Base(dir), "\n7")
	n.gives("%env GRADBOOK_TEST_TOKEN=a b\n%env GRADBOOK_TEST_TOKEN", "a b")
	n.mentions("%env", "GRADBOOK_TEST_TOKEN=<hidden>")
	n.gives("!echo hello", "hello")
	n.fails("!exit 3", "exit status 3")
	n.gives("%device", "cpu")
	n.fails("%device abacus", "abacus")
	n.mentions("%help", "%drop NAME...", "!COMMAND")
	n.fails("%nope", "%help lists them")
	n.fails("%who x", "takes no argument")
	n.fails("%load", "needs an argument")
	n.gives("s := `\n%who\n!ls`\nok := len(s) > 0 &&\n!false\nlen(s)", "9")
}

func TestAssignment(t *testing.T) {
	n := open(t)
	n.do("early := 1")
	for _, c := range []struct{ name, value, want string }{
		{"epochs", "010", "10"}, {"rate", "3e-4", "0.0003"}, {"small", "-0x10", "-16"}, {"on", "true", "true"},
		{"name", `"); os.Exit(1); ("`, `"); os.Exit(1); ("`}, {"wait", "1m30s", "1m30s"}, {"widths", "[8, 4]", "[8 4]"}, {"widths", "", "[]"},
		{"epochs", "1+1", ""}, {"small", "200", ""}, {"rate", "NaN", ""}, {"early", "1", ""}, {"fixed", "1", ""}, {"f", "1", ""},
	} {
		n.do("const fixed = 1\nepochs, rate, small, on, name, wait, widths, f := 1, float32(1), int8(1), false, \"\", time.Second, []int{1}, func() {}")
		code, err := n.Assignment(c.name, c.value)
		if (err != nil) != (c.want == "") {
			t.Errorf("%s=%s: %q, %v", c.name, c.value, code, err)
		} else if err == nil {
			n.gives(code+"\nfmt.Print("+c.name+")", c.want)
		}
	}
}
