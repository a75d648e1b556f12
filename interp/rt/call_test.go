package rt

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// coldFunction returns a function of the type func() string, in cell 1, whose first tier
// is body and whose second returns "hot".
func coldFunction(name string, patience int, body func(line *int) string) *Function {
	f := NewFunction(reflect.TypeFor[func() string](), nil)
	f.Name, f.Cell, f.Line, f.Patience = name, 1, 1, patience
	f.Body = func(args []reflect.Value) []reflect.Value {
		return results(reflect.ValueOf(body(args[0].Interface().(*int))))
	}
	f.Compile = func() *Code {
		layout, resultsAt, _ := f.Layout()
		result := ViewsOf(native.Values{Types: f.prototype.Results.Types, Offsets: resultsAt})
		code := f.NewCode(layout, nil, native.Wipe{})
		code.Body = func(fr *Frame) { result.Set(reflect.ValueOf(fr).UnsafePointer(), results(reflect.ValueOf("hot"))) }
		return code
	}
	return f
}

func valueIn(s *Slot) func() string {
	return s.Closure(PrototypeOf(reflect.TypeFor[func() string]())).Func().Interface().(func() string)
}

func asCell(f func()) *Fault { return <-Start(task.NewJob(1, nil), f).Done }

func deferCall(f func()) {
	Defer(false)(append(Deferrals(nil), reflect.ValueOf(f)))
}

func TestAFunctionMovesWhenItsPatienceEnds(t *testing.T) {
	for patience, want := range map[int]string{0: "hot hot hot", 2: "cold cold hot", 9: "cold cold cold"} {
		f := valueIn(coldFunction("f", patience, func(*int) string { return "cold" }).Slot())
		var got []string
		if fault := asCell(func() { got = append(got, f(), f(), f()) }); fault != nil || strings.Join(got, " ") != want {
			t.Errorf("with a patience of %d: %v, %v", patience, got, fault)
		}
	}
}

func TestAFuncValueFollowsItsSlot(t *testing.T) {
	var (
		slot Slot
		got  []string
	)
	f := valueIn(&slot)
	fault := asCell(func() {
		for _, name := range []string{"old", "new"} {
			slot.Set(coldFunction(name, 9, func(*int) string { return name }))
			got = append(got, f())
		}
		slot.Retire("f is gone")
		f()
	})
	if !slices.Equal(got, []string{"old", "new"}) || fault == nil || fault.Name != "error" || fault.Message != "f is gone" {
		t.Errorf("%v, then %v", got, fault)
	}
}

func TestAPanicRunsDeferredCallsAndNamesEachLine(t *testing.T) {
	var order []int
	inner := valueIn(coldFunction("inner", 9, func(line *int) string { *line = 7; panic("deep") }).Slot())
	outer := valueIn(coldFunction("outer", 9, func(line *int) string {
		deferCall(func() { order = append(order, 1) })
		deferCall(func() { order = append(order, 2) })
		*line = 3
		return inner()
	}).Slot())
	fault := asCell(func() { outer() })
	want := []Call{{Function: "inner", Site: task.Site{Cell: 1, Line: 7}}, {Function: "outer", Site: task.Site{Cell: 1, Line: 3}}}
	if fault == nil || fault.Message != "deep" || !slices.Equal(fault.Calls, want) || !slices.Equal(order, []int{2, 1}) {
		t.Errorf("deferred calls %v, and %v", order, fault)
	}
}

func TestOnlyADeferredFunctionItselfRecovers(t *testing.T) {
	var got []any
	nested := valueIn(coldFunction("nested", 9, func(*int) string { got = append(got, Recover()); return "" }).Slot())
	handler := valueIn(coldFunction("handler", 9, func(*int) string { nested(); got = append(got, Recover(), Recover()); return "" }).Slot())
	f := valueIn(coldFunction("f", 9, func(*int) string { deferCall(func() { handler() }); panic("caught") }).Slot())
	if fault := asCell(func() { got = append(got, f()) }); fault != nil || !slices.Equal(got, []any{nil, "caught", nil, ""}) {
		t.Errorf("%q, %v", got, fault)
	}
}

func TestTheStackKnowsItsLineAfterCompiledCodeRecovers(t *testing.T) {
	inner := valueIn(coldFunction("inner", 9, func(line *int) string { *line = 7; panic("deep") }).Slot())
	outer := valueIn(coldFunction("outer", 9, func(line *int) string {
		*line = 3
		func() {
			defer func() { _ = recover() }()
			inner()
		}()
		return task.Current().Site().String()
	}).Slot())
	var site string
	if fault := asCell(func() { site = outer() }); fault != nil || site != "cell 1, line 3" {
		t.Errorf("%s, %v", site, fault)
	}
}
