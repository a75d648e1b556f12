package interp

import (
	"archive/zip"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/kernel"
)

// write makes files in the working folder, from pairs of a name and a text.
func (n *notebook) write(pairs ...string) {
	n.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if err := writeText(pairs[i], pairs[i+1], os.O_TRUNC); err != nil {
			n.Fatal(err)
		}
	}
}

// openInFolder is open in an empty working folder, with no go command.
func openInFolder(t *testing.T) *notebook {
	t.Chdir(t.TempDir())
	t.Setenv("PATH", "")
	return open(t)
}

const layers = `// Package layers has layers.
package layers

import (
	"errors"
	"fmt"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

const Width = 2

var ErrFull, Made = errors.New("full"), count()

func count() int { return 10 }
func init()      { Made++ }

// Block is a residual block.
type Block struct{ up *nn.Linear }

func NewBlock() *Block { Made++; return &Block{nn.NewLinear(Width, Width)} }

func (b *Block) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Add(b.up.Forward(x)) }
func (b *Block) kind() string                            { return "block" }

type Kinded interface{ kind() string }

func Kind(v any) string {
	if k, ok := v.(Kinded); ok {
		return k.kind()
	}
	return "unknown"
}

type Replay[T any] struct{ items []T }

func (r *Replay[T]) Push(v T) int   { r.items = append(r.items, v); return len(r.items) * scale() }
func (r *Replay[T]) Last() T        { return r.items[len(r.items)-1] }
func (r *Replay[T]) String() string { return fmt.Sprint("replay ", len(r.items)) }

func scale() int { return 1 }

func Twice[T int | string](v T) T { return v + v }

func Fail() error { return ErrFull }
func Careless()   { Fail() }
`

func TestAPackageRunsAsCellsDo(t *testing.T) {
	n := openInFolder(t)
	n.write("layers/layers.go", layers, "layers/layers_test.go", "broken", "layers/other_plan9.go", "broken", "layers/.#layers.go", "broken")
	n.gives("import \"./layers\"\nb := layers.NewBlock()\nfmt.Printf(\"%T %d %d %v\\n\", b, layers.Made, len(nn.Params(b)), nn.Sequential{b}.Forward(tensor.Ones(layers.Width)).Shape())", "*layers.Block 12 2 [2]")
	n.gives("type mine struct{ *layers.Block }\ntype fake struct{}\nfunc (fake) kind() string { return \"fake\" }\nfmt.Println(layers.Kind(b), layers.Kind(mine{b}), layers.Kind(fake{}))", "block block unknown")
	n.gives("r := &layers.Replay[*tensor.Tensor]{}\ntensor.Scope(func() { r.Push(tensor.Full(3)) })\nfmt.Println(r, r.Last().Item(), errors.Is(layers.Fail(), layers.ErrFull))", "replay 1 3 true")
	n.gives("import again \"./layers/../layers\"\nlayers.Made = 5\nagain.Made", "5")
	n.fails("new(layers.Replay[int]).Last()", "index out of range", "layers/layers.go, line 39, in layers.Replay[int].Last\n    func (r *Replay[T]) Last()", "cell 5, line 1")
	n.mentions("layers.Careless()", "warning: layers/layers.go, line 47: Fail returned an error")
	n.fails("b.up", "unexported")
	n.mentions("layers.Block?\nlayers?", "Block is a residual block.", "Package layers has layers.")
	n.do("%reset")
	n.fails("layers.Made", "undefined: layers")
	for marked, want := range map[string]string{"import \"./layers\"\nlayers.NewB‸": "NewBlock", `import "./lay‸`: "./layers/"} {
		if items := n.Complete(split(marked)).Items; len(items) != 1 || items[0].Text != want {
			t.Errorf("%s completes to %v", marked, items)
		}
	}
	n.gives("import \"./layers\"\nlayers.Made", "11")
}

func TestAnEditFollowsTheRulesOfRedefinition(t *testing.T) {
	n := openInFolder(t)
	text := layers
	edit := func(old, new string) {
		text = strings.Replace(text, old, new, 1)
		n.write("layers/layers.go", text)
	}
	edit("", "")
	n.do(`import "./layers"
b, r := layers.NewBlock(), &layers.Replay[int]{}
var held, block any = r, b
func width() int { return layers.Width }
push, twice, made := func() int { return r.Push(0) }, func() int { return layers.Twice(4) }, func() int { return layers.Made }`)

	edit("Width = 2", "Width = 3")
	edit("return 1 }", "return 5 }")
	edit("v + v", "v")
	edit(`"replay "`, `"buffer "`)
	edit("type Kinded", "func (*Block) String() string { return \"shown\" }\ntype Kinded")
	n.gives("fmt.Println(width(), push(), twice(), made(), held, block, layers.Kind(b))", "3 5 4 11 buffer 1 shown block")

	edit("up *nn.Linear }", "up *nn.Linear; n int }")
	edit("Width, Width)}", "Width, Width), 0}")
	edit("func Twice[T int | string](v T) T { return v }", "")
	n.mentions("push()", "b is stale", "10")
	n.fails("b", "its type, *layers.Block, has changed")
	n.fails("twice()", "stale", "run cell 1 again")

	n.write("layers/layers.go", layers)
	n.gives("fmt.Println(layers.Kind(b), twice(), push())", "block 8 3")
}

func TestABrokenEditLeavesTheOldVersion(t *testing.T) {
	n := openInFolder(t)
	const good = "package a\n\nvar N = 1\n\nfunc F() int { return N }\nfunc G[T any]() int { return 1 }\n"
	n.write("a/a.go", good, "b/b.go", "package b\n\nconst V = 1\n")
	n.do("import (\"./a\"; \"./b\")\na.N = 7\nf := func() int { return a.F() + a.G[int]() }")
	for edit, problem := range map[string]string{
		good + "func H() {":                                                   "a/a.go, line 7: syntax error",
		good + "var M int = \"s\"":                                            "a/a.go, line 7: cannot use",
		good + "func H() { x := 1 }":                                          "a/a.go, line 7: declared and not used",
		"package a\nimport \"unsafe\"\nvar _ unsafe.Pointer":                  "package a needs unsafe",
		"package a\nimport \"runtime\"\nvar C = runtime.Caller\n":             "runtime.Caller cannot be used",
		strings.Replace(good, "1 }", "2 }", 1) + "var _ = G[int]() / (N - 1)": "a/a.go, line 7",
	} {
		n.write("a/a.go", edit)
		for range 2 {
			n.mentions("f()", "warning: the last working version of package a stays in use", problem, "\n8")
		}
		n.fails("import \"./a\"", problem)
	}
	n.write("b/b.go", "package b\n\nconst V = 2\n", "a/a.go", "package a\nfunc")
	n.mentions("b.V", "package a stays", "\n2")
	n.write("a/a.go", good)
	n.gives("f()", "8")
	if err := os.RemoveAll("a"); err != nil {
		t.Fatal(err)
	}
	n.mentions("f()", "package a stays")
	n.gives("f()", "8")
}

func TestPackagesOfTheNotebooksModule(t *testing.T) {
	n := openInFolder(t)
	n.write("go.mod", "module example.com/lab\n\ngo 1.26\n\nrequire example.com/old v1.0.0\n\nreplace example.com/old => ./third\n",
		"third/go.mod", "module example.com/old\n\ngo 1.17\n",
		"third/old.go", "package old\n\nfunc Loop() (sum int) {\n\tvar ps []*int\n\tfor i := 0; i < 3; i++ { ps = append(ps, &i) }\n\treturn *&*ps[0]\n}\n",
		"base/base.go", "\ufeffpackage base\r\n\r\ntype ID int\r\n\r\nfunc New() ID { return 1 }\r\n",
		"go-top/top.go", "package top\n\nimport \"example.com/lab/base\"\n\nvar First = base.New()\n",
		"notebooks/keep", "")
	n.mentions("%cd notebooks", "notebooks")
	n.gives("import (\"example.com/lab/go-top\"; \"../base\"; \"example.com/old\")\nid := top.First\nfmt.Println(id == base.New(), old.Loop())", "true 3")
	n.write("../base/base.go", "package base\n\ntype ID int\n\nfunc New() ID { return 2 }\n")
	n.gives("fmt.Println(id, top.First)", "1 2")
	n.write("../base/base.go", "package base\n\ntype ID int\n")
	n.mentions("base.New()", "top.go, line 5: undefined: base.New", "\n2")
}

func TestImportsThatCannotWorkSayWhy(t *testing.T) {
	n := openInFolder(t)
	n.write("a/a.go", "package a\nimport _ \"../b\"", "b/b.go", "package b\nimport _ \"../a\"", "prog/main.go", "package main", "empty/notes.txt", "",
		"two/a.go", "package a", "two/b.go", "package b", "asm/f.go", "package asm\nfunc F()", "asm/f.s", "", "c/c.go", "package c\nimport \"C\"",
		"late/l.go", "package late\nimport \"os\"\nfunc init() { if _, err := os.Stat(\"ready\"); err != nil { panic(err) } }",
		"slow/s.go", "package slow\nfunc init() { println(); for {} }", "sys/s.go", "package sys\nimport _ \"syscall\"")
	for path, problem := range map[string]string{
		"./nope": "nope: file does not exist", "./a": "import cycle", "./prog": "is a program", "./empty": "no Go file", "./two": "two/b.go, line 1: this is package b",
		"./asm": "needs assembly, so it cannot be run from source; build a kernel that has it: gradbook install --with ./asm", "./c": "needs cgo", "./sys": "needs syscall",
		"two": `write import "./two"`, "unsafe": "cannot be imported", "example.com/x": "%get example.com/x", "a b": "malformed import path", "./late": "late/l.go, line 3",
	} {
		n.fails("x := 1\nimport \""+path+"\"", problem)
	}
	n.interruptAtOutput = true
	n.fails("import \"./slow\"", "interrupt")
	n.fails("%get example.com/x", "needs the go command")
	n.fails("x", "undefined: x")
	n.write("ready", "")
	n.do("import \"./late\"")
	if _, err := os.Stat("go.mod"); err == nil {
		t.Error("a failed fetch has left a go.mod")
	}
}

// publish puts a version of a module in a folder that serves as a module proxy.
func publish(t *testing.T, proxy, module, version string, files map[string]string) {
	base := filepath.Join(proxy, module, "@v", version)
	var archive strings.Builder
	w := zip.NewWriter(&archive)
	for name, text := range files {
		f, _ := w.Create(module + "@" + version + "/" + name)
		_, _ = f.Write([]byte(text))
	}
	_ = w.Close() // a strings.Builder takes all
	for name, text := range map[string]string{base + ".zip": archive.String(), base + ".mod": files["go.mod"], base + ".info": `{"Version": "` + version + `"}`} {
		if err := writeText(name, text, os.O_TRUNC); err != nil {
			t.Fatal(err)
		}
	}
}

func TestGetFetchesModules(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Fatal(err)
	}
	proxy, cache := t.TempDir(), t.TempDir()
	t.Chdir(t.TempDir())
	for name, value := range map[string]string{"GOPROXY": "file:///" + strings.TrimPrefix(filepath.ToSlash(proxy), "/"), "GOSUMDB": "off", "GOMODCACHE": cache, "GOFLAGS": "-modcacherw", "GOTOOLCHAIN": "local"} {
		t.Setenv(name, value)
	}
	publish(t, proxy, "example.com/order", "v1.0.0", map[string]string{
		"go.mod": "module example.com/order\ngo 1.21\n", "order.go": "package order\ntype Number interface{ ~int | ~float64 }\n",
		"raw/raw.go": "package raw\nimport \"unsafe\"\nconst Word = unsafe.Sizeof(0)\n",
	})
	for version, factor := range map[string]string{"v1.0.0": "1", "v1.1.0": "10"} {
		publish(t, proxy, "example.com/sum", version, map[string]string{
			"go.mod":  "module example.com/sum\ngo 1.22\nrequire example.com/order v1.0.0\n",
			"fast.go": "//go:build !purego\n\npackage sum\nimport _ \"unsafe\"\n",
			"sum.go": "package sum\nimport (\"runtime\"; \"example.com/order\")\nfunc Where() { runtime.Caller(0) }\n" +
				"func Of[T order.Number](list ...T) (s T) {\n\tfor _, v := range list { s += v }\n\treturn s * " + factor + "\n}\n",
		})
	}
	n := open(t)
	n.mentions("%get example.com/sum@v1.0.0", "added example.com/sum v1.0.0", "go.mod, which is new")
	n.gives("import \"example.com/sum\"\ntotal := func() int { return sum.Of(1, 2) }\nfmt.Println(total(), sum.Of(0.5))", "3 0.5")
	n.fails("sum.Where()", "example.com/sum@v1.0.0/sum.go, line 3: runtime.Caller cannot be used", "install --with")
	n.fails("import \"example.com/order/raw\"", "package example.com/order/raw needs unsafe", "gradbook install --with example.com/order/raw")
	n.fails("%get example.com/nope@v1.0.0", "example.com/nope")
	n.mentions("%get example.com/sum@v1.1.0\ntotal()", "\n30")

	// A notebook that comes with its go.mod needs no %get.
	t.Setenv("GOMODCACHE", t.TempDir())
	n.do("%reset")
	n.gives("import \"example.com/sum\"\nsum.Of(2)", "20")
}

func TestTheDebuggerReachesIntoAPackage(t *testing.T) {
	const text = "package walk\n\nvar Steps int\n\nfunc First[T any](list []T) T {\n\treturn list[next(0)]\n}\n\nfunc next(i int) int {\n\tSteps++\n\treturn i\n}\n"
	n := openInFolder(t)
	n.write("walk/walk.go", text)
	n.do("import \"./walk\"\nwalk.Steps = 5")
	b := debugging(n)
	b.same(fmt.Sprint(b.breakAt(text, 5)), "[6]")
	b.start("fmt.Print(walk.First([]int{7}), walk.Steps)")
	b.same(b.next(), "breakpoint, walk.First:6, cell 2:1")
	b.same(b.locals(0), "list=[7]")
	b.step(kernel.StepIn, "step, walk.next:10, walk.First:6, cell 2:1")
	b.same(b.evaluate(0, "i + walk.Steps"), "5")
	b.step(kernel.Continue, "ended 7 6")
	b.d.Detach()
	n.gives("fmt.Print(walk.First([]int{7}), walk.Steps)", "7 7")
}
