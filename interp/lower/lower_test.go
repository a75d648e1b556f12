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

func coreOf(t *testing.T, code string) string {
	t.Helper()
	universe, err := rt.NewUniverse()
	if err != nil {
		t.Fatal(err)
	}
	cell, err := check.NewNotebook().Check(check.NewSource(1, "", code))
	if err != nil {
		t.Fatal(err)
	}
	program, err := Lower(cell.Unit, universe, map[string]any{check.HookDeclare: func(int, any) {}})
	if err != nil {
		t.Fatal(err)
	}
	return program.Core
}

// The grammar of the package comment. yaegi is trusted with nothing else.
var coreLine = regexp.MustCompile(strings.NewReplacer(
	"OPERAND", `((len|cap)\(\w+\)|(\**\w+|\(\*+\w+\))(\.F\d+|\[\w+\])*)`,
	"NAME", `\w+`,
).Replace(strings.NewReplacer(
	"CONDITION", `OPERAND( (==|!=|<|<=|>|>=) OPERAND)?`,
	"CALL", `NAME\((OPERAND(, OPERAND)*)?\)`,
).Replace(`^(func .*\{|\}|L\d+:|\t(var .*|goto L\d+|return( OPERAND(, OPERAND)*)?|` +
	`if CONDITION \{ (goto L\d+|(CALL; )?CALL) \}|((NAME, )*NAME = )?CALL|NAME = \(CALL\)|` +
	`NAME = \(\*NAME\)\[:\]|NAME = append\(NAME, NAME\.\.\.\)|OPERAND [-+*]= OPERAND|OPERAND = [-^!&]?OPERAND( \S+ OPERAND)?))$`)))

func TestEveryProgramLowersToTheCore(t *testing.T) {
	paths, err := filepath.Glob("../testdata/programs/*.go")
	if err != nil || len(paths) == 0 {
		t.Fatal("no programs: ", err)
	}
	for _, path := range paths {
		code, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.SplitSeq(strings.TrimSpace(coreOf(t, string(code))), "\n") {
			if !coreLine.MatchString(strings.TrimRight(line, " ")) {
				t.Errorf("%s: not core: %s", path, line)
			}
		}
	}
}

// docs/architecture.md shows this function and its core.
func TestTheCoreOfALoop(t *testing.T) {
	core := coreOf(t, "func sum(xs []float64) (total float64) {\n\tfor _, x := range xs {\n\t\ttotal += x\n\t}\n\treturn\n}")
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	if sum := core[:strings.Index(core, "\n}")]; !strings.Contains(string(page), sum) {
		t.Errorf("docs/architecture.md does not show\n%s", core)
	}
}
