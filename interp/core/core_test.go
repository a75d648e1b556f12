package core

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

// A builder writes functions over some int registers, of which r0 is a parameter.
type builder struct{ *Function }

func build(registers int, heavy ...Reg) builder {
	f := &Function{Params: 1}
	for r := range Reg(registers) {
		f.Add(Register{Type: reflect.TypeFor[int](), Heavy: slices.Contains(heavy, r)})
	}
	return builder{f}
}

func (f builder) binary(x Reg, op Operator, y Reg) *Expr {
	return &Expr{Kind: Binary, Op: op, Args: []*Expr{f.Use(x), f.Use(y)}}
}

func set(r Reg, e *Expr) Statement { return Statement{Do: Assign, Defines: []Reg{r}, Args: []*Expr{e}} }

// loop makes the function: before; while condition { body }; return result.
func (f builder) loop(before []Statement, condition *Expr, body []Statement, result *Expr) {
	head := &Block{Loop: true, Statements: []Statement{{Do: Poll}}, Condition: condition}
	head.Successors = []*Block{
		{Statements: body, Successors: []*Block{head}},
		{Statements: []Statement{{Do: Poll}, {Do: Return, Args: []*Expr{result}}}},
	}
	f.Blocks = append([]*Block{{Statements: before, Successors: []*Block{head}}, head}, head.Successors...)
}

func (f builder) expect(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(strings.Fields(f.String()), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestCoalesceComputesACounterInPlace(t *testing.T) {
	f := build(3)
	f.loop([]Statement{set(1, f.Use(0))}, f.binary(1, "<", 0), []Statement{set(2, f.binary(1, "+", 0)), set(1, f.Use(2))}, f.Use(1))
	f.Coalesce()
	f.expect(t, "b0: r1 = r0 goto b1 b1: poll if r1 < r0 goto b2 else b3 b2: r1 = r1 + r0 goto b1 b3: poll return r1")
}

func TestCoalesceKeepsApartWhatIsLiveAtOnce(t *testing.T) {
	f := build(4) // a swap through r3
	swap := []Statement{set(3, f.Use(1)), set(1, f.Use(2)), set(2, f.Use(3))}
	f.loop([]Statement{set(1, f.Use(0)), set(2, f.binary(0, "+", 0))}, f.binary(1, "<", 2), swap, f.Use(1))
	f.Coalesce()
	if got := len(f.Blocks[2].Statements); got != 3 {
		t.Errorf("a swap has %d copies:\n%s", got, f)
	}
}

func TestReleaseFollowsTheLastUseOnEachPath(t *testing.T) {
	f := build(4, 1, 2, 3)
	before := []Statement{set(1, f.Use(0)), set(2, f.binary(1, "+", 0)), set(3, f.Use(0))}
	f.loop(before, f.binary(2, "<", 0), []Statement{set(2, f.binary(0, "+", 0))}, f.Use(0))
	f.Release()
	f.expect(t, "b0: r1 = r0 r2 = r1 + r0; release r1 r3 = r0; release r3 goto b1 b1: poll if r2 < r0 goto b2 else b3 "+
		"b2: release r2 r2 = r0 + r0 goto b1 b3: release r2 poll return r0")
}

func TestCarriedAreLiveAtALoopOrHoldResults(t *testing.T) {
	f := build(5, 3)
	resultsAt := Statement{Do: Apply, Operation: &Operation{Name: ResultsAt}, Args: []*Expr{f.Use(3)}}
	before := []Statement{set(4, f.Use(0)), set(1, f.Use(4)), set(3, f.Use(0)), resultsAt}
	f.loop(before, f.binary(1, "<", 1), []Statement{set(2, f.Use(1)), set(1, f.Use(2))}, f.Use(0))
	f.Release()
	if got := f.Carried(); !slices.Equal(got, []Reg{0, 1, 3}) || strings.Contains(f.String(), "release") {
		t.Errorf("%v are carried in\n%s", got, f)
	}
}
