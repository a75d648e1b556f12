package rt

import (
	"container/list"
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gradbook/gradbook/interp/symbols"
)

// What a cell's function stores beyond its own variables outlives the open Scopes.
// Compiled code does not say what it stores, so it is said for it here.

func kept[T any](v T) T {
	Keep(v)
	return v
}

// containers are the substitutes for the standard library's.
var containers = map[string]any{
	"*sync.Map.Store":              func(m *sync.Map, k, v any) { m.Store(kept(k), kept(v)) },
	"*sync.Map.LoadOrStore":        func(m *sync.Map, k, v any) (any, bool) { return m.LoadOrStore(kept(k), kept(v)) },
	"*sync.Map.Swap":               func(m *sync.Map, k, v any) (any, bool) { return m.Swap(kept(k), kept(v)) },
	"*sync.Map.CompareAndSwap":     func(m *sync.Map, k, old, v any) bool { return m.CompareAndSwap(k, old, kept(v)) },
	"*sync.Pool.Put":               func(p *sync.Pool, v any) { p.Put(kept(v)) },
	"*atomic.Value.Store":          func(a *atomic.Value, v any) { a.Store(kept(v)) },
	"*atomic.Value.Swap":           func(a *atomic.Value, v any) any { return a.Swap(kept(v)) },
	"*atomic.Value.CompareAndSwap": func(a *atomic.Value, old, v any) bool { return a.CompareAndSwap(old, kept(v)) },

	"*list.List.PushBack":       func(l *list.List, v any) *list.Element { return l.PushBack(kept(v)) },
	"*list.List.PushFront":      func(l *list.List, v any) *list.Element { return l.PushFront(kept(v)) },
	"*list.List.InsertAfter":    func(l *list.List, v any, at *list.Element) *list.Element { return l.InsertAfter(kept(v), at) },
	"*list.List.InsertBefore":   func(l *list.List, v any, at *list.Element) *list.Element { return l.InsertBefore(kept(v), at) },
	"context.WithValue":         func(c context.Context, k, v any) context.Context { return context.WithValue(c, k, kept(v)) },
	"net/http.Handle":           func(pattern string, h http.Handler) { http.Handle(pattern, kept(h)) },
	"net/http.HandleFunc":       func(pattern string, h handler) { http.HandleFunc(pattern, kept(h)) },
	"*http.ServeMux.Handle":     func(m *http.ServeMux, pattern string, h http.Handler) { m.Handle(pattern, kept(h)) },
	"*http.ServeMux.HandleFunc": func(m *http.ServeMux, pattern string, h handler) { m.HandleFunc(pattern, kept(h)) },

	"reflect.Value.Set":         func(v, x reflect.Value) { v.Set(keptValue(x)) },
	"reflect.Value.SetMapIndex": func(m, k, x reflect.Value) { m.SetMapIndex(keptValue(k), keptValue(x)) },
	"reflect.Value.Send":        func(c, x reflect.Value) { c.Send(keptValue(x)) },
	"reflect.Value.TrySend":     func(c, x reflect.Value) bool { return c.TrySend(keptValue(x)) },
}

type handler = func(http.ResponseWriter, *http.Request)

func keptValue(v reflect.Value) reflect.Value {
	if v.IsValid() && v.CanInterface() {
		Keep(v.Interface())
	}
	return v
}

// keeping returns a method of another module's type, which may be a container, as one
// that keeps the arguments that could be tensors.
func keeping(receiver reflect.Type, method reflect.Value) reflect.Value {
	if receiver.Kind() != reflect.Pointer {
		return method
	}
	path := receiver.Elem().PkgPath()
	if symbols.IsStandard(path) || isProject(path) || !slices.ContainsFunc(slices.Collect(method.Type().Ins())[1:], isPayload) {
		return method
	}
	return reflect.MakeFunc(method.Type(), func(args []reflect.Value) []reflect.Value {
		for _, arg := range args[1:] {
			if isPayload(arg.Type()) {
				keptValue(arg)
			}
		}
		return callWith(method, args)
	})
}

func isProject(path string) bool { return strings.HasPrefix(path, symbols.Module+"/") }

func isPayload(t reflect.Type) bool {
	for t.Name() == "" && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		t = t.Elem()
	}
	return t == anyType || isProject(t.PkgPath())
}
