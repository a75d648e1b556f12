package symbols

import (
	"maps"
	"reflect"
	"slices"
)

var (
	found   = map[[2]string]reflect.Type{} // by package path and name
	visited = map[reflect.Type]bool{}
)

// Type returns a compiled named type. One that is unexported, or in an internal
// package, is found by following the exported symbols that lead to it.
func Type(path, name string) (reflect.Type, bool) {
	if v, ok := Value(path, name); ok {
		return v.Type().Elem(), true
	}
	mu.Lock()
	defer mu.Unlock()
	key := [2]string{path, name}
	for _, start := range slices.Concat([]string{path}, slices.Sorted(maps.Keys(imported))) {
		if found[key] != nil {
			break
		}
		if p := packages[start]; p != nil {
			for _, v := range p.Symbols() {
				visit(reflect.TypeOf(v))
			}
		}
	}
	return found[key], found[key] != nil
}

func visit(t reflect.Type) {
	if visited[t] {
		return
	}
	visited[t] = true
	if t.Name() != "" {
		found[[2]string{t.PkgPath(), t.Name()}] = t
		visit(reflect.PointerTo(t))
	}
	for i := range t.NumMethod() {
		visit(t.Method(i).Type)
	}
	switch t.Kind() {
	case reflect.Map:
		visit(t.Key())
		visit(t.Elem())
	case reflect.Array, reflect.Chan, reflect.Pointer, reflect.Slice:
		visit(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			visit(f.Type)
		}
	case reflect.Func:
		for _, p := range slices.Concat(slices.Collect(t.Ins()), slices.Collect(t.Outs())) {
			visit(p)
		}
	}
}
