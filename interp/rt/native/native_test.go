package native

import (
	"math/rand"
	"os/exec"
	"reflect"
	"runtime"
	"testing"
	"testing/quick"
	"unsafe"

	"github.com/gradbook/gradbook/internal/system/tooltest"
)

func randomType(r *rand.Rand, depth int) reflect.Type {
	switch n := r.Intn(10); {
	case depth > 0 && n < 2:
		fields := make([]reflect.StructField, r.Intn(5))
		for i := range fields {
			fields[i] = reflect.StructField{Name: string(rune('A' + i)), Type: randomType(r, depth-1)}
		}
		return reflect.StructOf(fields)
	case depth > 0 && n < 3:
		return reflect.ArrayOf(r.Intn(3), randomType(r, depth-1))
	}
	leaves := []any{false, int8(0), uint16(0), int32(0), 0, float32(0), 0.0, complex64(0), 0i, "", []int{}, new(int), map[int]int{}}
	return reflect.TypeOf(leaves[r.Intn(len(leaves))])
}

// randomValues lays out some values of random types.
func randomValues(r *rand.Rand, layout *Layout) (Values, []reflect.Value) {
	var (
		types  []reflect.Type
		values []reflect.Value
	)
	for range r.Intn(9) {
		t := randomType(r, 2)
		v, _ := quick.Value(t, r)
		types, values = append(types, t), append(values, v)
	}
	return Values{types, layout.AddAll(types)}, values
}

func (v Values) put(record unsafe.Pointer, values []reflect.Value) {
	for i, t := range v.Types {
		ViewerOf(t).At(unsafe.Add(record, v.Offsets[i])).Set(values[i])
	}
}

func (v Values) get(record unsafe.Pointer) (values []reflect.Value) {
	for i, t := range v.Types {
		values = append(values, ViewerOf(t).At(unsafe.Add(record, v.Offsets[i])))
	}
	return values
}

func expectSame(t *testing.T, what string, typ reflect.Type, got, want []reflect.Value) {
	t.Helper()
	for i := range want {
		if !reflect.DeepEqual(got[i].Interface(), want[i].Interface()) {
			t.Fatalf("%s: %s %d is %v, not %v", typ, what, i, got[i], want[i])
		}
	}
}

// deepen makes the goroutine's stack move.
func deepen(n int) int {
	var room [100]int
	if n > 0 {
		room[n%100] = deepen(n - 1)
	}
	return room[0]
}

// Package reflect is the reference for both directions.
func TestCallsAgreeWithReflect(t *testing.T) {
	r, called, served := rand.New(rand.NewSource(1)), 0, 0
	for round := range 1500 {
		var layout Layout
		params, args := randomValues(r, &layout)
		results, returned := randomValues(r, &layout)
		typ := reflect.FuncOf(params.Types, results.Types, false)

		if caller := NewCaller(params, results); caller != nil {
			called++
			record := layout.Type().New()
			params.put(record, args)
			fn := reflect.MakeFunc(typ, func(got []reflect.Value) []reflect.Value {
				expectSame(t, "argument", typ, got, args)
				return returned
			}).Interface()
			caller.Call((*Interface)(unsafe.Pointer(&fn)).Data, record)
			expectSame(t, "result", typ, results.get(record), returned)
		}
		if convention := NewConvention(params, results); convention != nil {
			served++
			callback := NewCallback(convention, func(cb *Callback, call *Call) {
				if round%100 == 0 {
					deepen(round)
					runtime.GC()
				}
				record := layout.Type().New()
				call.Load(cb.Convention(), 0, record)
				expectSame(t, "argument of a callback", typ, params.get(record), args)
				results.put(record, returned)
				call.Store(cb.Convention(), record)
			})
			fn := reflect.ValueOf(TypeOf(typ).Hold(unsafe.Pointer(&callback)))
			expectSame(t, "result of a callback", typ, fn.Call(args), returned)
		}
	}
	if called < 300 || served < 1400 {
		t.Errorf("only %d signatures could be called, and %d served", called, served)
	}
}

func TestRecordsCopyAndWipeTheirValues(t *testing.T) {
	r := rand.New(rand.NewSource(2))
	for range 200 {
		var (
			layout Layout
			copier Copy
			wipe   Wipe
		)
		values, want := randomValues(r, &layout)
		large, _ := quick.Value(reflect.TypeFor[[40]*int](), r)
		values = Values{append(values.Types, large.Type()), append(values.Offsets, layout.Add(large.Type()))}
		want = append(want, large)
		for i, at := range values.Offsets {
			copier.Add(at, at, values.Types[i])
			wipe.Add(at, values.Types[i])
		}
		from, to := layout.Type().New(), layout.Type().New()
		values.put(from, want)
		copier.Do(to, from)
		wipe.DoPointers(from)
		wipe.DoBulk(from)
		expectSame(t, "copy", large.Type(), values.get(to), want)
		for _, v := range values.get(from) {
			if (v.Kind() == reflect.Pointer || v.Kind() == reflect.Map || v.Type() == large.Type()) && !v.IsZero() {
				t.Fatalf("%v was not wiped", v)
			}
		}
	}
}

func TestMapsAgreeWithReflect(t *testing.T) {
	r := rand.New(rand.NewSource(3))
	for range 300 {
		key := randomType(r, 1)
		if !key.Comparable() {
			continue
		}
		typ := reflect.MapOf(key, reflect.TypeFor[int]())
		m, ours := reflect.MakeMap(typ), MapOf(typ)
		for i := range 20 {
			v, _ := quick.Value(key, r)
			k := reflect.New(key)
			k.Elem().Set(v)
			*(*int)(ours.Assign(m.UnsafePointer(), k.UnsafePointer())) = i
			element, found := ours.Find(m.UnsafePointer(), k.UnsafePointer())
			if theirs := m.MapIndex(v); !found || *(*int)(element) != i || !theirs.IsValid() || theirs.Int() != int64(i) {
				t.Fatalf("%s: %v has %v, not %d", typ, v, theirs, i)
			}
			if i%3 == 0 {
				if ours.Delete(m.UnsafePointer(), k.UnsafePointer()); m.MapIndex(v).IsValid() {
					t.Fatalf("%s: %v was not deleted", typ, v)
				}
			}
		}
	}
}

func TestVerify(t *testing.T) {
	if err := Verify(); err != nil {
		t.Error(err)
	}
}

func TestOnARM64UnderEmulation(t *testing.T) {
	if runtime.GOARCH == "arm64" || testing.Short() {
		t.Skip("the other tests are on arm64, or cross-compiling is too slow")
	}
	test := exec.Command("go", "test", "-exec", tooltest.Program(t, "qemu-aarch64-static"), ".")
	test.Env = append(test.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
	if out, err := test.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
