package forge

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"testing"
)

func TestVerify(t *testing.T) {
	if err := Verify(); err != nil {
		t.Fatal(err)
	}
}

func TestEveryKindTakesANameAndMethods(t *testing.T) {
	for _, v := range []any{7, 1.5, "s", true, []int{1}, [2]string{"a", "b"}, map[int]int{1: 2}, make(chan int),
		func(int, ...string) error { return nil }, struct{ A, B *int }{}, struct{ P *int }{new(int)}, struct{}{}} {
		under := reflect.TypeOf(v)
		d := Declare(Name{"main.named", "main"}, under, 1)
		d.Define(under)
		entry := func(receiver reflect.Type) Entry {
			signature := reflect.FuncOf([]reflect.Type{receiver}, []reflect.Type{reflect.TypeFor[string]()}, false)
			e, err := NewEntry(reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
				runtime.GC()
				return []reflect.Value{reflect.ValueOf(fmt.Sprint("got ", reflect.Indirect(in[0])))}
			}))
			if err != nil {
				t.Fatal(err)
			}
			return e
		}
		d.SetMethods([]Method{{"String", reflect.TypeFor[func() string](), entry(reflect.PointerTo(under)), entry(under)}})

		named, want := Retype(v, d.Type()), fmt.Sprint("got ", v)
		if got := named.(fmt.Stringer).String(); got != want {
			t.Errorf("%T: String gives %q, want %q", v, got, want)
		}
		if got := d.Type().Method(0).Func.Call([]reflect.Value{reflect.ValueOf(named)})[0].String(); got != want {
			t.Errorf("%T: the method expression gives %q, want %q", v, got, want)
		}
		if d.Type().Name() != "named" || d.Type().PkgPath() != "main" || !under.ConvertibleTo(d.Type()) {
			t.Errorf("%T: forged as %v in %q", v, d.Type(), d.Type().PkgPath())
		}
	}
}

func TestRecursiveStructWithEmbeddedField(t *testing.T) {
	type Inner struct{ N int }
	type shape struct {
		Inner Inner
		Next  *byte
	}
	d := Declare(Name{"main.node", "main"}, reflect.TypeFor[shape](), 0)
	d.Define(reflect.StructOf([]reflect.StructField{
		{Name: "Inner", Type: reflect.TypeFor[Inner]()},
		{Name: "Next", Type: reflect.PointerTo(d.Type()), Tag: `json:"next,omitempty"`},
	}), 0)
	const text = `{"N":1,"next":{"N":2}}`
	p := reflect.New(d.Type()).Interface()
	if err := json.Unmarshal([]byte(text), p); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	if got, _ := json.Marshal(p); string(got) != text {
		t.Errorf("got %s, want %s", got, text)
	}
}

func TestSameLayout(t *testing.T) {
	type meters float64
	type list struct{ Next *list }
	type chain struct{ Link *chain }
	for _, c := range []struct {
		a, b any
		want bool
	}{
		{func(...meters) {}, func([]float64) {}, true},
		{list{}, chain{}, true},
		{func(any) {}, func(io.Reader) {}, false},
		{[]int64{}, []float64{}, false},
		{func() {}, func() int { return 0 }, false},
	} {
		if got := SameLayout(reflect.TypeOf(c.a), reflect.TypeOf(c.b)); got != c.want {
			t.Errorf("SameLayout(%T, %T) = %v", c.a, c.b, got)
		}
	}
}

func TestAssertionErrorReadsAsTheRuntimes(t *testing.T) {
	got := AssertionError(reflect.TypeFor[any](), reflect.TypeFor[string](), reflect.TypeFor[int](), "").Error()
	if want := "interface conversion: interface {} is string, not int"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnwrapSkipsReflectCall(t *testing.T) {
	var seen *reflect.Value
	fn := reflect.MakeFunc(reflect.TypeFor[func(int)](), func(in []reflect.Value) []reflect.Value { seen = &in[0]; return nil })
	in := []reflect.Value{reflect.ValueOf(1)}
	if Unwrap(fn)(in); seen != &in[0] {
		t.Error("the arguments were copied")
	}
}
