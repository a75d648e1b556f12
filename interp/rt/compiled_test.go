package rt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/rt/forge"
	"github.com/gradbook/gradbook/interp/symbols"
	"github.com/gradbook/gradbook/tensor"
)

// original returns the compiled symbol that a substitute's name stands for.
func original(name string) (v reflect.Value) {
	dot := strings.LastIndexByte(name, '.')
	if v, ok := symbols.Value(name[:dot], name[dot+1:]); ok {
		return v
	}
	pkg, typeName, _ := strings.Cut(strings.TrimPrefix(name[:dot], "*"), ".")
	receiver := readLockerType
	for _, path := range symbols.Named(pkg) {
		if t, ok := symbols.Type(path, typeName); ok && typeName != "rlocker" {
			if receiver = t; name[0] == '*' {
				receiver = reflect.PointerTo(t)
			}
		}
	}
	if m, ok := receiver.MethodByName(name[dot+1:]); ok && receiver.String() == name[:dot] {
		return m.Func
	}
	return v
}

// A name with a slip in it would leave the original in use, in silence.
func TestEachSubstituteStandsForASymbolOfItsType(t *testing.T) {
	all := maps.Clone(substitutes)
	maps.Copy(all, containers)
	for name, substitute := range all {
		if v := original(name); !v.IsValid() || !forge.SameLayout(v.Type(), reflect.TypeOf(substitute)) {
			t.Errorf("%s is %v, and its substitute is a %T", name, v, substitute)
		}
	}
	for name := range waiting {
		if !original(name).IsValid() {
			t.Errorf("there is no %s", name)
		}
	}
}

// sink keeps both streams as one text, and answers each question alike.
type sink struct {
	output.Sink
	mu     sync.Mutex
	text   strings.Builder
	answer string
}

func (s *sink) Stream(name, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text.WriteString(name + ":" + text)
}

func (s *sink) Input(string) (string, error) { return s.answer, nil }

// inJob runs f as a cell would, and returns its output and its fault.
func inJob(f func()) (string, *Fault) {
	out := &sink{answer: "12 34"}
	fault := <-Start(task.NewJob(1, out), f).Done
	return out.text.String(), fault
}

func TestStandardFilesBelongToTheJob(t *testing.T) {
	out, _ := inJob(func() {
		var a, b int
		_, _ = fmt.Fscan(redirect(stdin).(io.Reader), &a, &b)
		_, _ = io.Copy(redirect(stdout).(io.Writer), strings.NewReader(fmt.Sprint(a+b)))
		_ = redirect(stderr).(io.Closer).Close()
		Print(true)(results(reflect.ValueOf(1), reflect.ValueOf("x")))
	})
	if out != "stdout:46stderr:1 x\n" {
		t.Errorf("got %q", out)
	}
}

func TestDroppedWarnsOnOneLineAndOnce(t *testing.T) {
	out, _ := inJob(func() {
		save := func(...int) (int, error) { return 1, errors.New("disk\nfull") }
		Watch(1, 2, "save", &save)
		for range 2 {
			if n, err := save(1, 2); n != 1 || err == nil {
				panic("the results are lost")
			}
		}
	})
	if want := "stderr:warning: cell 1, line 2: save returned an error that nothing checks: disk full\n"; out != want {
		t.Errorf("got %q", out)
	}
}

func TestADetachedCallEndsAsItsCallerWould(t *testing.T) {
	call := func(f func()) (string, *Fault) { return inJob(detached(reflect.ValueOf(f)).Interface().(func())) }
	if out, fault := call(func() { _, _ = standardFile{stdout}.WriteString("hello") }); out != "stdout:hello" || fault != nil {
		t.Errorf("got %q and %v", out, fault)
	}
	forever := make(chan int)
	defer close(forever)
	for want, f := range map[string]func(){
		"panic":     func() { panic("inside") },
		"exit":      func() { exit(3) },
		"interrupt": func() { currentJob().Stop(ErrInterrupted); <-forever },
	} {
		if _, fault := call(f); fault == nil || fault.Name != want {
			t.Errorf("got %v, want %s", fault, want)
		}
	}
}

func TestOnlyValuesThatMayShowAMapHoldMapsStill(t *testing.T) {
	for want, values := range map[bool][]any{
		true:  {map[int]int{}, []any{}, &struct{ m [1]map[int]int }{}, reflect.ValueOf(1)},
		false: {nil, 1, "s", []float64{}, time.Now(), new(bytes.Buffer), (*tensor.Tensor)(nil), struct{ f func() }{}},
	} {
		for _, v := range values {
			frozen, thawed := false, true
			Reading(func() { Thawed(func() { thawed = !isFreezer() }); frozen = isFreezer() }, v)
			if frozen != want || !thawed || isFreezer() {
				t.Errorf("a %T holds maps still: %t", v, frozen)
			}
		}
	}
}

func TestTracebacksFoldAndCut(t *testing.T) {
	call := func(line int) Call { return Call{"f", task.Site{Cell: 1, Line: line}, "f()"} }
	fault := &Fault{Name: "panic", Message: "no", Calls: []Call{call(1), call(2), call(2)}, elsewhere: true}
	if want := "in a goroutine: panic: no\ncell 1, line 1, in f\n    f()\ncell 1, line 2, in f (2 calls)\n    f()"; fault.Error() != want {
		t.Errorf("got %s", fault)
	}
	for i := range 100 {
		fault.Calls = append(fault.Calls, call(3+i))
	}
	if lines := fault.Traceback(); len(lines) != 17 || lines[12] != "... 86 more calls" {
		t.Errorf("got %q", lines)
	}
}

func TestAPanicsValueIsPrintedOnlyIfThatEnds(t *testing.T) {
	cycle := []any{nil}
	cycle[0] = cycle
	for want, value := range map[string]any{"a value of type []interface {}": cycle, "&{[1]}": &struct{ n []int }{[]int{1}}, "EOF": io.EOF} {
		if got := describePanic(value); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := describePanic(strings.Repeat("é", 5000)); len(got) > 4003 || !strings.HasSuffix(got, "é...") {
		t.Errorf("a long value ends in %q", got[len(got)-9:])
	}
}
