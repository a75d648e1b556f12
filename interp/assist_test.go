package interp

import (
	"strings"
	"testing"
)

// split takes the mark of the cursor out of some code.
func split(marked string) (code string, cursor int) {
	return strings.Replace(marked, "‸", "", 1), strings.Index(marked, "‸")
}

func TestComplete(t *testing.T) {
	n := open(t)
	n.do("weights := tensor.Ones(2)\ntype net struct{ *nn.Linear; width int }\nfunc (*net) widen() {}\nvar model net")
	for marked, want := range map[string]string{
		"wei‸":                          "weights",
		"é := 1; weights.MatM‸ul":       "MatMul",
		"model.wi‸":                     "widen width",
		"model.Wei‸":                    "Weight",
		"model.Weight.Sum().Ite‸":       "Item",
		"strings.HasP‸":                 "HasPrefix",
		"autod‸":                        "autodiff",
		"slices.SortSt‸":                "SortStableFunc",
		"fallt‸":                        "fallthrough",
		"net{wid‸":                      "width",
		"for xb, yb := range data.Bat‸": "Batches",
		"for step := range 3 {\n\tif fmt.Sprint(ste‸":         "step",
		"fresh := time.Now()\nfunc f(param int) {\n\tpara‸":   "param",
		"fresh := time.Now()\nfresh.UnixMi‸\nnot go at all (": "UnixMicro UnixMilli",
		"package main\nvar total int\nfunc main() { tota‸ }":  "total",
		"%%time\nweigh‸":                          "weights",
		"%timeit weights.Tanh‸":                   "Tanh",
		"%ti‸":                                    "%time %%time %timeit %%timeit",
		"%drop wei‸":                              "weights",
		`import "encoding/js‸`:                    "encoding/json",
		`"wei‸"`:                                  "",
		"// wei‸":                                 "",
		"weights.matmu‸":                          "MatMul",
		"nn.newlstm‸":                             "NewLSTM",
		"Width := 1; wiDe := 2; net{wiD‸":         "wiDe Width width",
		"%%\nweigh‸":                              "weights",
		"?weigh‸":                                 "weights",
		"%time weights.Tanh‸":                     "Tanh",
		`os.Open("Assist‸")`:                      "assist.go assist_test.go",
		"x := 1\nos.Open(`./rt/forg‸":             "./rt/forge/",
		`f("a", "b‸", "assist")`:                  "bench_test.go",
		"%run assist.‸":                           "assist.go",
		"%%bash\ncat assist.‸":                    "assist.go",
		"%%writefile a.go\nvar _ = strings.HasP‸": "HasPrefix",
		"nope.‸":                                  "",
	} {
		var got []string
		code, cursor := split(marked)
		c := n.Complete(code, cursor)
		for _, item := range c.Items {
			if got = append(got, item.Text); !strings.Contains(strings.ToLower(item.Text), strings.ToLower(code[c.Start:c.End])) {
				t.Errorf("%s: %s replaces %q", marked, item.Text, code[c.Start:c.End])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", marked, got, want)
		}
	}
}

func TestInspect(t *testing.T) {
	n := open(t)
	n.do("x := tensor.Ones(2, 3)\n// half halves.\nfunc half(v float64) float64 { return v / 2 }")
	for marked, fragments := range map[string][]string{
		"x‸":                          {"var x *tensor.Tensor", "[2 3] float32 cpu"},
		"x‸ := tensor.Ones(2, 3)":     {"[2 3] float32 cpu"},
		"ha‸lf(1)":                    {"func half(v float64) float64", "half halves."},
		"x.MatMul(‸":                  {"MatMul(u *tensor.Tensor) *tensor.Tensor", "\n\nMatMul "},
		"nn.NewLinear(len(\"a\"), 3‸": {"func nn.NewLinear(", "\n\nNewLinear "},
		"nn.Linear‸":                  {"Weight *tensor.Tensor", "methods: ", "Forward"},
		"strings.Cut‸":                {"found bool", "Cut slices s around"},
		"autodiff‸":                   {"Package autodiff"},
		"must‸":                       {"fails the cell"},
		"%wh‸o":                       {"list the variables"},
	} {
		help, found := n.Inspect(split(marked))
		for _, fragment := range fragments {
			if !found || !strings.Contains(help.Data["text/plain"], fragment) {
				t.Errorf("%s: %q is not in %q", marked, fragment, help.Data["text/plain"])
			}
		}
	}
	if _, found := n.Inspect(split("nope‸")); found {
		t.Error("an unknown name was found")
	}
}

func TestIsComplete(t *testing.T) {
	n := open(t)
	for code, want := range map[string]string{
		"": "complete", "x := 1": "complete", "%who": "complete", "func f() {}": "complete", "%%time\nx := 1\n": "complete",
		"for {": "incomplete    ", "f(g(": "incomplete        ", "x := 1 +": "incomplete", "s := `a": "incomplete", "%%time": "incomplete",
		"x := := 1": "invalid", "}": "invalid",
	} {
		if status, indent := n.IsComplete(code); status+indent != want {
			t.Errorf("%q: got %q, want %q", code, status+indent, want)
		}
	}
}

// FuzzAssist checks that no text under the cursor, however broken, makes a request
// panic or reach outside the code.
func FuzzAssist(f *testing.F) {
	for _, code := range []string{"x.", "func (", "import (\"a", "%", "!", "}{", "a[b.c(", "type T struct { x.", "\xff.", "/* x", "package"} {
		f.Add(code, len(code))
	}
	n := open(f)
	f.Fuzz(func(t *testing.T, code string, cursor int) {
		if c := n.Complete(code, cursor); c.Start < 0 || c.Start > c.End || c.End > len(code) {
			t.Errorf("the range is %d to %d", c.Start, c.End)
		}
		n.Inspect(code, cursor)
		n.IsComplete(code)
	})
}
