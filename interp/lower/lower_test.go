package lower

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
)

func lowered(t *testing.T, code string) (*Program, error) {
	t.Helper()
	universe, err := rt.NewUniverse()
	if err != nil {
		t.Fatal(err)
	}
	cell, err := check.NewNotebook().Check(check.NewSource(1, "", code))
	if err != nil {
		t.Fatal(err)
	}
	hooks := map[string]any{check.HookDeclare: func(int, any) {}, check.HookDropped: rt.Dropped, check.HookWatch: rt.Watch}
	return Lower(cell.Unit, universe, hooks)
}

// coreOf returns the core of each function of a cell, by name.
func coreOf(t *testing.T, code string) map[string]string {
	t.Helper()
	program, err := lowered(t, code)
	if err != nil {
		t.Fatal(err)
	}
	cores := map[string]string{}
	for i, fn := range program.lowerer.queue {
		cores[fn.Name()] = program.lowerer.cores[i].String()
	}
	return cores
}

// expect looks for fragments in their order. An r stands for any register.
func expect(t *testing.T, core string, fragments ...string) {
	t.Helper()
	rest := regexp.MustCompile(`\br\d+`).ReplaceAllString(core, "r")
	for _, fragment := range fragments {
		var found bool
		if _, rest, found = strings.Cut(rest, fragment); !found {
			t.Fatalf("%q is missing, or out of order, in\n%s", fragment, core)
		}
	}
}

func expectCount(t *testing.T, core, fragment string, want int) {
	t.Helper()
	if got := strings.Count(core, fragment); got != want {
		t.Errorf("%q stands %d times, not %d, in\n%s", fragment, got, want, core)
	}
}

// The grammar of package yaegi's comment. yaegi is trusted with nothing else.
var yaegiLine = regexp.MustCompile(strings.NewReplacer(
	"OPERAND", `((len|cap)\(\w+\)|(\**\w+|\(\*+\w+\))(\.F\d+|\[\w+\])*)`,
	"NAME", `\w+`,
).Replace(strings.NewReplacer(
	"CONDITION", `OPERAND( (==|!=|<|<=|>|>=) OPERAND)?`,
	"CALL", `NAME\((&?OPERAND(, &?OPERAND)*)?\)`,
).Replace(`^(func .*\{|\}|L(\d+|eave):|\t(var .*|goto L\d+|return( OPERAND(, OPERAND)*)?|` +
	`if CONDITION \{ (goto L\d+|CALL; goto Leave|(CALL; )?CALL) \}|((NAME, )*NAME = )?CALL|` +
	`NAME = \(\*NAME\)\[:\]|OPERAND = [-^!&]?OPERAND( \S+ OPERAND)?))$`)))

func TestYaegiGetsOnlyItsGrammar(t *testing.T) {
	paths, err := filepath.Glob("../testdata/programs/*.go")
	if err != nil || len(paths) == 0 {
		t.Fatal("no programs: ", err)
	}
	for _, path := range paths {
		code, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		program, err := lowered(t, string(code))
		if err != nil {
			t.Fatal(path, err)
		}
		for line := range strings.SplitSeq(strings.TrimSpace(program.lowerer.first.Text()), "\n") {
			if !yaegiLine.MatchString(strings.TrimRight(line, " ")) {
				t.Errorf("%s: not in the grammar: %s", path, line)
			}
		}
	}
}

// docs/architecture.md shows this function and its core.
func TestTheCoreOfALoop(t *testing.T) {
	core := coreOf(t, "func sum(xs []float64) (total float64) {\n\tfor _, x := range xs {\n\t\ttotal += x\n\t}\n\treturn\n}")["sum"]
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(page), core) {
		t.Errorf("docs/architecture.md does not show\n%s", core)
	}
}

func TestOrderReadsVariablesAfterTheCallsOfTheirStatement(t *testing.T) {
	cores := coreOf(t, `func next() int { return 1 }
func late(p *int) int { return *p + next() }
func early(p *int) int { n := *p; return n + next() }`)
	expect(t, cores["late"], "r = next()", "r = (*r)")
	expect(t, cores["early"], "r = (*r)", "r = next()")
}

func TestTranslateChecksEachValueOnce(t *testing.T) {
	core := coreOf(t, `type pair struct{ a, b int }
func f(p *pair, xs []int, i int, fixed *[4]int) int {
	xs[i] += p.a
	return p.b/i<<i + fixed[2]/2
}`)["f"]
	expect(t, core, "check inRange r, len(r)  // line 3", "check notZero r  // line 4", "check notNegative r")
	for fragment, want := range map[string]int{"notNil": 2, "inRange": 1, "notZero": 1} {
		expectCount(t, core, fragment, want)
	}
}

func TestTranslatePollsInLoopsAndAfterCompiledCalls(t *testing.T) {
	cores := coreOf(t, `func own() {}
func calls(f func()) { own(); runtime.Gosched(); f() }
func jumps() {
again:
	goto again
}`)
	expect(t, cores["calls"], "own()  // line 2", "Gosched(); poll", "r(); poll")
	expectCount(t, cores["jumps"], "\tpoll", 1)
}

func TestTranslateKeepsOnlyWhatLeavesAFunction(t *testing.T) {
	cores := coreOf(t, `type box struct{ t *tensor.Tensor; n int }
func outer(b *box, t *tensor.Tensor) { b.t, b.n = t, 1 }
func own(t *tensor.Tensor) *box { b := &box{}; b.t = t; return b }
func captured(t *tensor.Tensor) { h := t; func() { h = t }(); _ = h }
func leaked(t *tensor.Tensor, out ***tensor.Tensor) { h := t; *out = &h; func() { h = t }() }`)
	expectCount(t, cores["outer"], "keep", 1)
	expectCount(t, cores["own"], "keep", 0)
	expect(t, cores["captured"], "r = innermost()", "closure(r, r, r)")
	expect(t, cores["captured$1"], "keep r, r\n")
	expect(t, cores["leaked$1"], "keep r\n")
}

func TestAnUnknownTierIsNamed(t *testing.T) {
	t.Setenv("GRADBOOK_TIER", "jit")
	if _, err := lowered(t, "x := 1"); err == nil || !strings.Contains(err.Error(), `GRADBOOK_TIER is "jit"`) {
		t.Errorf("the error is %v", err)
	}
}
