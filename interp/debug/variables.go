package debug

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-dap"

	"github.com/gradbook/gradbook/internal/format/statedict"
	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/show/render"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/tensor"
)

const (
	// maxParts is how many elements or entries of a value are listed.
	maxParts = 200
	// listTime is how long the String methods of a list's values may take.
	listTime = 10 * time.Second
)

// A panel is what a client has been told of variables. It holds no value, only the names
// that lead to one, so looking at a tensor does not keep it. Requests come one at a time.
type panel struct {
	paths   []path // each under its index plus 1
	numbers map[path]int
	globals []dap.Variable // as they were last listed
}

// A path is a scope, or the part with some name of what another path leads to.
type path struct {
	frame  int // of a scope, or 0 for the notebook's
	parent int // or 0 for a scope
	name   string
}

func (p *panel) number(to path) int {
	if p.numbers[to] == 0 {
		if p.paths = append(p.paths, to); p.numbers == nil {
			p.numbers = map[path]int{}
		}
		p.numbers[to] = len(p.paths)
	}
	return p.numbers[to]
}

// Scopes implements kernel.Debugger.
func (d *Debugger) Scopes(frame int) []dap.Scope {
	return []dap.Scope{
		{Name: "Locals", PresentationHint: "locals", VariablesReference: d.panel.number(path{frame: frame})},
		{Name: "Globals", VariablesReference: d.panel.number(path{})},
	}
}

// Globals implements kernel.Debugger. A running cell is changing the variables, so they
// are then given as they were.
func (d *Debugger) Globals(ctx context.Context) ([]dap.Variable, error) {
	list, err := d.Variables(ctx, d.panel.number(path{}))
	if err == nil {
		d.panel.globals = list
	} else if !errors.Is(err, errRunning) {
		return nil, err
	}
	return d.panel.globals, nil
}

// Variables implements kernel.Debugger.
func (d *Debugger) Variables(ctx context.Context, reference int) ([]dap.Variable, error) {
	if reference < 1 || reference > len(d.panel.paths) {
		return nil, fmt.Errorf("no variable has the reference %d", reference)
	}
	var names []string
	scope := d.panel.paths[reference-1]
	for ; scope.parent != 0; scope = d.panel.paths[scope.parent-1] {
		names = append(names, scope.name)
	}
	ctx, cancel := context.WithTimeout(ctx, listTime)
	defer cancel()
	var list []dap.Variable
	_, err := d.look(ctx, scope.frame, func(f *frame) {
		parts := d.scope(f)
		for _, name := range slices.Backward(names) {
			i := slices.IndexFunc(parts, func(p part) bool { return p.name == name })
			if i < 0 { // it is gone
				return
			}
			whole := parts[i]
			whole.read(func() { parts = whole.parts() })
		}
		for _, p := range parts {
			p.read(func() { list = append(list, p.describe()) })
		}
	})
	if err != nil {
		return nil, err
	}
	for i, v := range list {
		if v.VariablesReference != 0 {
			list[i].VariablesReference = d.panel.number(path{parent: reference, name: v.Name})
		}
	}
	return list, nil
}

// scope returns the variables of a frame, or of the notebook for nil. A cell's own
// statements have both.
func (d *Debugger) scope(f *frame) (parts []part) {
	if f != nil {
		d.change(func() { // JupyterLab shows the message nowhere else
			if s := d.stop; s != nil && s.panic != "" && s.thread.innermost() == f {
				parts = []part{{name: "(panic)", typ: "panic", value: reflect.ValueOf(remark(s.panic))}}
			}
		})
		locals, addresses := f.locals()
		for i, l := range locals {
			parts = append(parts, part{l.Name, l.Name, l.Type, reflect.ValueOf(addresses[i]).Elem()})
		}
		if !f.IsCell {
			return parts
		}
	}
	locals := parts
	for _, v := range d.notebook.Variables() {
		if !slices.ContainsFunc(locals, func(p part) bool { return p.name == v.Name }) {
			parts = append(parts, part{v.Name, v.Name, v.Type, reflect.ValueOf(v.Value)})
		}
	}
	return parts
}

// A part is a variable, a field, an element or an entry.
type part struct {
	name, expression string
	typ              string // as it was declared, if known
	value            reflect.Value
}

// read runs f, which reads the part and the maps in it.
func (p part) read(f func()) {
	var v any
	if p.value.IsValid() {
		v = p.value.Interface()
	}
	rt.Reading(f, v)
}

func (p part) tensor() (t *tensor.Tensor) {
	if p.value.IsValid() {
		t, _ = p.value.Interface().(*tensor.Tensor)
	}
	return t
}

// describe gives a reference of 1 to a part that has parts.
func (p part) describe() dap.Variable {
	v := dap.Variable{Name: p.name, Type: p.typ, EvaluateName: p.expression, Value: grid.Clean(p.text(), 300)}
	if v.Type == "" && p.value.IsValid() {
		v.Type = strings.ReplaceAll(p.value.Type().String(), "main.", "")
	}
	whole := p.whole()
	switch t, kind := p.tensor(), whole.Kind(); {
	case t != nil && t.Released():
	case t != nil, kind == reflect.Struct && len(fieldsOf(whole.Type())) > 0,
		(kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map) && whole.Len() > 0:
		v.VariablesReference = 1
	}
	return v
}

func (p part) text() (text string) {
	defer func() {
		if cause := recover(); cause != nil { // such as a device's fault
			text = fmt.Sprintf("<cannot be shown: %v>", cause)
		}
	}()
	t := p.tensor()
	if t == nil || t.Released() {
		return render.Brief(p.value)
	}
	text = fmt.Sprintf("%v %v on %s", t.DType(), t.Shape(), t.Device())
	if t.Len() == 1 {
		text += ": " + strconv.FormatFloat(t.Item(), 'g', 7, 64)
	}
	return text
}

// whole follows pointers and interfaces. A cycle of those leads to nothing.
func (p part) whole() reflect.Value {
	v := p.value
	for range 8 {
		if v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
			v = v.Elem()
		}
	}
	return v
}

// fieldsOf leaves out a library's private fields, which its goroutines may be changing.
func fieldsOf(t reflect.Type) (fields []reflect.StructField) {
	for f := range t.Fields() {
		if f.IsExported() || f.PkgPath == "main" && f.Name != "_" {
			fields = append(fields, f)
		}
	}
	return fields
}

func (p part) parts() (parts []part) {
	if t := p.tensor(); t != nil && !t.Released() {
		return []part{
			{"shape", p.expression + ".Shape()", "", reflect.ValueOf(t.Shape())},
			{"dtype", p.expression + ".DType()", "", reflect.ValueOf(t.DType())},
			{"device", p.expression + ".Device()", "", reflect.ValueOf(t.Device())},
			{"values", p.expression, "", reflect.ValueOf(firstValues(t))},
		}
	}
	switch v := p.whole(); v.Kind() {
	case reflect.Struct:
		own := reflect.New(v.Type()).Elem() // an unexported field can be read only through its address
		own.Set(v)
		for _, f := range fieldsOf(v.Type()) {
			parts = append(parts, part{f.Name, p.expression + "." + f.Name, "", reflect.NewAt(f.Type, own.Field(f.Index[0]).Addr().UnsafePointer()).Elem()})
		}
	case reflect.Slice, reflect.Array:
		for i := range min(v.Len(), maxParts) {
			parts = append(parts, p.element(strconv.Itoa(i), v.Index(i)))
		}
		return withRest(parts, v.Len())
	case reflect.Map:
		entries := statedict.Entries(v)
		for _, e := range entries[:min(len(entries), maxParts)] {
			parts = append(parts, p.element(render.Brief(e.Key), e.Value))
		}
		return withRest(parts, len(entries))
	}
	return parts
}

func (p part) element(key string, v reflect.Value) part {
	return part{"[" + key + "]", p.expression + "[" + key + "]", "", v}
}

// A remark is shown as it is.
type remark string

func (r remark) String() string { return string(r) }

func withRest(parts []part, all int) []part {
	if all > len(parts) {
		parts = append(parts, part{name: grid.Dots, value: reflect.ValueOf(remark(grid.Count(int64(all-len(parts))) + " more"))})
	}
	return parts
}

// firstValues returns the start of a tensor's text, without its heading.
func firstValues(t *tensor.Tensor) remark {
	text := t.String()
	if _, values, ok := strings.Cut(text, "\n"); ok {
		text = values
	}
	return remark(strings.Join(strings.Fields(text), " "))
}
