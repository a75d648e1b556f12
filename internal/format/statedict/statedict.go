// Package statedict finds the tensors, layers and plain values in any Go value, in a
// stable order, and names them as PyTorch would. It is not public API.
package statedict

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

const (
	// MaxDepth is how deeply a model may nest.
	MaxDepth = 10_000
	// maxRevisits bounds the work of naming every path through shared parts, which
	// is exponential in a densely linked graph.
	maxRevisits = 200_000
)

// A Visitor says what to do with the parts of a model. Any function may be nil.
type Visitor struct {
	// Tensor receives each tensor, once for each path that is followed to it.
	Tensor func(p *Place, t *tensor.Tensor)
	// Plain receives numbers, strings, their slices and maps, and values that
	// marshal themselves, such as random generators.
	Plain func(p *Place)
	// Enter receives each struct, slice, array, map and function before its parts,
	// and returns whether to go into them.
	Enter func(p *Place) bool
	// Nil receives each nil interface, pointer and function that could have held a layer.
	Nil func(p *Place)
	// Aliases follows every path to a shared part, not only the first.
	Aliases bool
	// Limit, if positive, is the number of values after which the walk fails.
	Limit int
}

// A Place is where a value lies in a model.
type Place struct {
	Value   reflect.Value // addressable, even when it comes from an unexported field
	Frozen  bool          // it lies under a field tagged frozen
	Pointed bool          // the model holds a pointer to it
	Parent  *Place        // the enclosing container, or nil

	label   string // the last part of the name; empty for an embedded field
	unnamed bool   // it lies under a map key that has no lasting name
	home    *home
}

// A home stands for a value that the walk had to copy to make it addressable: one
// inside an interface or a map. The root of a model passed by value has no store.
type home struct {
	store func()
	outer *home
}

// Name returns the dotted name of the place, as in "blocks.0.up.weight".
func (p *Place) Name() string {
	var parts []string
	for ; p != nil; p = p.Parent {
		if p.label != "" {
			parts = append(parts, p.label)
		}
	}
	slices.Reverse(parts)
	return strings.Join(parts, ".")
}

// Named reports whether Name would be the same in another process.
func (p *Place) Named() bool { return !p.unnamed }

// Settable reports whether a change to Value can reach the caller's model.
func (p *Place) Settable() bool {
	for h := p.home; h != nil; h = h.outer {
		if h.store == nil {
			return false
		}
	}
	return true
}

// Store makes a change to Value visible in the model. The place must be Settable.
func (p *Place) Store() {
	for h := p.home; h != nil; h = h.outer {
		h.store()
	}
}

// Remember returns a function that gives the place its present value again.
func (p *Place) Remember() func() {
	now := addressable(p.Value)
	return func() {
		if p.Value.Set(now); p.Settable() {
			p.Store()
		}
	}
}

// An identity tells shared parts apart.
type identity struct {
	at     unsafe.Pointer
	typ    reflect.Type
	length int
	frozen bool
}

type walker struct {
	Visitor
	ctx              *task.Context
	open             map[identity]bool // met before; true while the walk is inside it
	visits, revisits int
}

// Walk visits the parts of model: fields in their order, elements by index and map
// entries by key. It does not look inside functions and channels.
func Walk(model any, v Visitor) error {
	if model == nil {
		return nil
	}
	w := walker{Visitor: v, ctx: task.Current(), open: map[identity]bool{}}
	return w.visit(Place{Value: addressable(reflect.ValueOf(model)), home: &home{}}, 0)
}

func addressable(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// child returns the place of a part of p.
func (p *Place) child(v reflect.Value, label string) Place {
	return Place{Value: v, Frozen: p.Frozen, Parent: p, label: label, unnamed: p.unnamed, home: p.home}
}

func (w *walker) visit(p Place, depth int) error {
	w.ctx.Poll()
	if w.visits++; w.Limit > 0 && w.visits > w.Limit {
		return fmt.Errorf("the value has more than %d parts", w.Limit)
	}
	if depth > MaxDepth {
		return fmt.Errorf("the model nests more than %d levels deep", MaxDepth)
	}
	v := p.Value
	info := infoOf(v.Type())
	switch info.class {
	case opaque:
		return nil
	case tensorPointer:
		if w.Tensor != nil && !v.IsNil() {
			w.Tensor(&p, v.Interface().(*tensor.Tensor))
		}
		return nil
	case plain:
		if w.Plain != nil {
			w.Plain(&p)
		}
		return nil
	}
	if info.err != nil {
		return info.err
	}
	if k := v.Kind(); w.Nil != nil && (k == reflect.Interface || k == reflect.Pointer || k == reflect.Func) && v.IsNil() {
		w.Nil(&p)
		return nil
	}
	switch v.Kind() {
	case reflect.Interface:
		if v.IsNil() {
			return nil
		}
		inner := addressable(v.Elem())
		p.Value, p.Pointed, p.home = inner, false, &home{func() { v.Set(inner) }, p.home}
		return w.visit(p, depth+1)
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return w.follow(p, depth)
	}
	return w.parts(&p, depth)
}

// follow goes through a reference, unless that would close a cycle or repeat work.
func (w *walker) follow(p Place, depth int) error {
	v := p.Value
	if v.IsNil() {
		return nil
	}
	id := identity{at: v.UnsafePointer(), typ: v.Type(), frozen: p.Frozen}
	if v.Kind() == reflect.Slice {
		id.length = v.Len()
	}
	if inside, met := w.open[id]; met {
		if inside || !w.Aliases {
			return nil
		}
		if w.revisits++; w.revisits > maxRevisits {
			return fmt.Errorf("the model has more than %d paths to its shared parts; tag the fields that only link them `nn:\"-\"`", maxRevisits)
		}
	}
	w.open[id] = true
	defer func() { w.open[id] = false }()
	p.home = nil
	if v.Kind() == reflect.Pointer {
		p.Value, p.Pointed = v.Elem(), true
		return w.visit(p, depth+1)
	}
	return w.parts(&p, depth)
}

func (w *walker) parts(p *Place, depth int) error {
	if w.Enter != nil && !w.Enter(p) {
		return nil
	}
	v := p.Value
	switch v.Kind() {
	case reflect.Struct:
		if err := w.fields(p, v, depth); err != nil {
			return err
		}
		if more := adaptationOf(v); more != nil {
			return w.fields(p, reflect.ValueOf(more).Elem(), depth)
		}
	case reflect.Slice, reflect.Array:
		if isData(v.Type(), 0) {
			break // the settings of a built-in layer
		}
		for i := range v.Len() {
			if err := w.visit(p.child(v.Index(i), strconv.Itoa(i)), depth+1); err != nil {
				return err
			}
		}
	case reflect.Map:
		for _, e := range Entries(v) {
			c := p.child(addressable(e.Value), e.label)
			c.home = &home{store: func() { v.SetMapIndex(e.Key, c.Value) }}
			c.unnamed = c.unnamed || !e.lasting
			if err := w.visit(c, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// fields visits those of the struct v as parts of p.
func (w *walker) fields(p *Place, v reflect.Value, depth int) error {
	for _, f := range infoOf(v.Type()).fields {
		field := v.Field(f.index)
		c := p.child(reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem(), f.name)
		c.Frozen = c.Frozen || f.frozen
		if err := w.visit(c, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// adaptationOf returns a pointer to what nn.LoRA and nn.Quantize have added to an nn.Linear, or nil.
func adaptationOf(v reflect.Value) any {
	if v.Type().Name() != "Linear" || !IsBuiltin(v) {
		return nil
	}
	return engine.Companion(v.Field(0).Interface().(*tensor.Tensor))
}

// An Entry is one key of a map, with its value.
type Entry struct {
	Key, Value reflect.Value

	label   string
	lasting bool // the label is not an address
}

// Entries returns the entries of a map, ordered by key.
func Entries(m reflect.Value) []Entry {
	entries := make([]Entry, 0, m.Len())
	for it := m.MapRange(); it.Next(); {
		e := Entry{Key: it.Key(), Value: it.Value()}
		key := e.Key
		if key.Kind() == reflect.Interface && !key.IsNil() {
			key = key.Elem()
		}
		switch key.Kind() {
		case reflect.Pointer, reflect.Chan, reflect.UnsafePointer:
			e.label = fmt.Sprintf("%#x", key.Pointer())
		case reflect.String:
			e.label, e.lasting = key.String(), true
		default:
			e.label, e.lasting = fmt.Sprint(key), true
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		switch {
		case a.Key.CanInt():
			return cmp.Compare(a.Key.Int(), b.Key.Int())
		case a.Key.CanUint():
			return cmp.Compare(a.Key.Uint(), b.Key.Uint())
		}
		return cmp.Compare(a.label, b.label)
	})
	return entries
}
