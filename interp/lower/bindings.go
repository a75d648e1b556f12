package lower

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode"

	"github.com/traefik/yaegi/interp"

	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/rt/forge"
)

// bindings are the compiled values and types that core code refers to by name.
type bindings struct {
	values map[string]reflect.Value
	names  map[any]string
}

// bind names a value. The hint is for whoever reads the core.
func (b *bindings) bind(hint string, v reflect.Value) string {
	if b.values == nil {
		b.values, b.names = map[string]reflect.Value{}, map[any]string{}
	}
	hint = strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && unicode.IsLetter(r) {
			return r
		}
		return -1
	}, hint)
	name := fmt.Sprintf("%s_%d", hint, len(b.values))
	b.values[name] = v
	return name
}

// bindOnce is bind for a value that a key identifies.
func (b *bindings) bindOnce(key any, hint string, value func() reflect.Value) string {
	if _, ok := b.names[key]; !ok {
		name := b.bind(hint, value())
		b.names[key] = name
	}
	return b.names[key]
}

// helper names a compiled function of package rt.
func (b *bindings) helper(name string, fn any) string {
	type helperName string // apart from the string constants, which are keys too
	return b.bindOnce(helperName(name), name, func() reflect.Value { return reflect.ValueOf(fn) })
}

func (b *bindings) typeName(t reflect.Type) string {
	if t == rt.Basic(t.Kind()) && t.Kind() != reflect.UnsafePointer {
		return t.Name()
	}
	return b.bindOnce(t, "T", func() reflect.Value { return reflect.Zero(reflect.PointerTo(t)) })
}

// evaluate gives the core to a fresh interpreter, and returns its functions by
// name. Nothing else holds the interpreter, so it lives as long as they do.
func (b *bindings) evaluate(core string) func(name string) rt.Op {
	b.helper("poll", rt.Poll) // a package cannot be empty
	yaegi := interp.New(interp.Options{Stdout: io.Discard, Stderr: io.Discard, Args: []string{}})
	if err := yaegi.Use(interp.Exports{"bound/bound": b.values}); err != nil {
		panic(err)
	}
	if _, err := yaegi.Eval("package cell\nimport . \"bound\"\n" + core); err != nil {
		panic(err)
	}
	functions := yaegi.Symbols("cell")["cell"]
	return func(name string) rt.Op { return forge.Unwrap(functions[name]) }
}
