// Package yaegi is the first tier: it prints the core as Go, and hands that to a fresh
// yaegi interpreter. It is not public API.
//
// yaegi is silently wrong on much ordinary Go, so it gets only these statements. A place
// is *p, p.F or s[i], and an operand is a variable or a bound constant.
//
//	r = a + b        place = a         r1, r2 = F(a, b)
//	r = -a           r = place         if a < b { F(a) }
//	r = T(a)         r = &place        if a < b { goto L }
//	r = len(a)       r = new(T)        goto L
//	r = a            r = (*p)[:]       return a, b
//	F(&a, &r)
//
// Each function also takes at, which points to its line mark, and stop, which points to
// its job's interrupt flag.
package yaegi

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"
	"unicode"

	"github.com/traefik/yaegi/interp"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/rt/forge"
)

// A Program is the text of some functions, and the compiled values and types that it
// refers to by name. The zero Program is empty.
type Program struct {
	text      strings.Builder
	functions []*rt.Function
	values    map[string]reflect.Value
	names     map[any]string
}

// Add prints the core of a function.
func (p *Program) Add(f *rt.Function, body *core.Function) {
	newPrinter(p, f, body).print(&p.text, functionName(len(p.functions)))
	p.functions = append(p.functions, f)
}

func functionName(i int) string { return fmt.Sprint("Func", i) }

// Text returns what yaegi gets.
func (p *Program) Text() string { return p.text.String() }

// Load gives each function its Body. Nothing else holds the interpreter, so it lives as
// long as they do. An error of yaegi's is a panic.
func (p *Program) Load() {
	if len(p.functions) == 0 {
		return
	}
	// yaegi cannot poll, so an interrupt leaves it to finish on its own.
	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		p.load()
	}()
	for ticks := time.Tick(10 * time.Millisecond); ; {
		select {
		case fault := <-done:
			if fault != nil {
				panic(fault)
			}
			return
		case <-ticks:
			task.Current().Poll()
		}
	}
}

func (p *Program) load() {
	p.helper("poll", rt.Poll) // a package cannot be empty
	yaegi := interp.New(interp.Options{Stdout: io.Discard, Stderr: io.Discard, Args: []string{}})
	if err := yaegi.Use(interp.Exports{"bound/bound": p.values}); err != nil {
		panic(err)
	}
	if _, err := yaegi.Eval("package cell\nimport . \"bound\"\n" + p.Text()); err != nil {
		panic(err)
	}
	symbols := yaegi.Symbols("cell")["cell"]
	for i, f := range p.functions {
		f.Body = forge.Unwrap(symbols[functionName(i)])
	}
}

// bind names a value. The hint is for whoever reads the text.
func (p *Program) bind(hint string, v reflect.Value) string {
	if p.values == nil {
		p.values, p.names = map[string]reflect.Value{}, map[any]string{}
	}
	hint = strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && unicode.IsLetter(r) {
			return r
		}
		return -1
	}, hint)
	name := fmt.Sprintf("%s_%d", hint, len(p.values))
	p.values[name] = v
	return name
}

// bindOnce is bind for a value that a key identifies.
func (p *Program) bindOnce(key any, hint string, value func() reflect.Value) string {
	if _, ok := p.names[key]; !ok {
		name := p.bind(hint, value())
		p.names[key] = name
	}
	return p.names[key]
}

// helper names a compiled function of package rt.
func (p *Program) helper(name string, fn any) string {
	type helperName string // apart from the string constants, which are keys too
	return p.bindOnce(helperName(name), name, func() reflect.Value { return reflect.ValueOf(fn) })
}

// constant binds a constant with its exact type and value, so that yaegi's own rules for
// literals play no part.
func (p *Program) constant(e *core.Expr) string {
	if e.Name != "" {
		return p.bindOnce(e, e.Name, func() reflect.Value { return e.Value })
	}
	return p.bindOnce(e.Value.Interface(), "k", func() reflect.Value { return e.Value })
}

func (p *Program) typeName(t reflect.Type) string {
	if t == rt.Basic(t.Kind()) && t.Kind() != reflect.UnsafePointer {
		return t.Name()
	}
	return p.bindOnce(t, "T", func() reflect.Value { return reflect.Zero(reflect.PointerTo(t)) })
}
