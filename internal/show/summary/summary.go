// Package summary describes a model as a table of layers and parameter counts. It
// is not public API.
package summary

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/format/statedict"
	"github.com/gradbook/gradbook/tensor"
)

// A Row is a layer, a group of layers, or a tensor that lies outside any layer. Its
// counts include those of the deeper rows that follow it.
type Row struct {
	Name    string // as in a checkpoint; empty for the whole model
	Layer   string // the type, with the sizes of a built-in layer
	Depth   int
	Params  int64 // elements that are trained
	Frozen  int64 // elements of parameters that are not trained
	Buffers int64 // float elements that are state and no parameter, such as running statistics
	Nil     bool  // the layer has not been made
}

// maxParts keeps the question cheap for a large value that is not a model.
const maxParts = 200_000

type node struct {
	Row
	parent *node
	leaf   bool // a built-in layer, whose tensors need no rows
	shown  bool
}

// Of returns the rows of a model, the first of which is the whole. A model is a
// value that holds a layer of package nn, or a tensor under a Forward method. A
// checkpoint, which also holds an optimizer, is not one.
func Of(v any) (rows []Row, ok bool) {
	var (
		nodes      []*node
		at         = map[*statedict.Place]*node{}
		owner      = map[*tensor.Tensor]*node{}
		frozen     = map[*tensor.Tensor]bool{}
		buffer     = map[*tensor.Tensor]bool{}
		checkpoint bool
	)
	add := func(p *statedict.Place, layer string) *node {
		n := &node{Row: Row{Name: p.Name(), Layer: layer}, parent: at[p.Parent]}
		if n.parent != nil {
			n.Depth = n.parent.Depth + 1
		}
		nodes = append(nodes, n)
		return n
	}
	err := statedict.Walk(v, statedict.Visitor{
		Limit: maxParts,
		Enter: func(p *statedict.Place) bool {
			checkpoint = checkpoint || statedict.IsOptimizer(p.Value)
			if parent := at[p.Parent]; parent != nil && parent.Name == p.Name() {
				at[p] = parent // an embedded field
				ok = ok || statedict.IsBuiltin(p.Value) && hasForward(p)
				return true
			}
			n := add(p, describe(p.Value))
			at[p] = n
			if n.leaf = statedict.IsBuiltin(p.Value) && hasForward(p); n.leaf {
				ok = true
			}
			if hasForward(p) {
				n.show()
			}
			return !checkpoint
		},
		Nil: func(p *statedict.Place) {
			t := p.Value.Type()
			if p.Parent == nil || at[p.Parent].leaf && p.Parent.Value.Kind() == reflect.Struct || statedict.IsPretrained(p.Parent.Value) {
				return // a built-in layer or model leaves out the parts that it does not use
			}
			if _, layer := t.MethodByName("Forward"); layer {
				n := add(p, "nil "+typeName(t))
				n.Nil = true
				n.show()
				ok = ok || hasForward(p.Parent)
			}
		},
		Tensor: func(p *statedict.Place, t *tensor.Tensor) {
			frozen[t] = frozen[t] || p.Frozen
			// The weights of a whole layer that is tagged frozen are parameters still.
			layer := p.Parent
			for layer != nil && !hasForward(layer) {
				layer = layer.Parent
			}
			buffer[t] = buffer[t] || p.Frozen && (layer == nil || !layer.Frozen)
			if owner[t] != nil || p.Parent == nil || t.Released() || !t.DType().IsFloat() {
				return
			}
			n := at[p.Parent]
			if !n.leaf {
				n = add(p, fmt.Sprint("tensor ", t.Shape()))
			}
			owner[t] = n
			n.show()
			for q := p.Parent; q != nil && !ok; q = q.Parent {
				ok = hasForward(q)
			}
		},
	})
	if err != nil || !ok || checkpoint {
		return nil, false
	}
	for t, n := range owner {
		for ; n != nil; n = n.parent {
			switch {
			case buffer[t]:
				n.Buffers += int64(t.Len())
			case frozen[t] || engine.Frozen(t):
				n.Frozen += int64(t.Len())
			default:
				n.Params += int64(t.Len())
			}
		}
	}
	for _, n := range nodes {
		if n.shown {
			rows = append(rows, n.Row)
		}
	}
	return rows, true
}

func (n *node) show() {
	for ; n != nil && !n.shown; n = n.parent {
		n.shown = true
	}
}

func hasForward(p *statedict.Place) bool {
	_, ok := reflect.PointerTo(p.Value.Type()).MethodByName("Forward")
	return ok
}

// importPath matches what comes before a package's name in the arguments of a generic type.
var importPath = regexp.MustCompile(`[\w./-]+/`)

func typeName(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return importPath.ReplaceAllString(cmp.Or(t.Name(), "layer"), "")
}

func describe(v reflect.Value) string {
	if s, ok := v.Addr().Interface().(fmt.Stringer); ok && statedict.IsBuiltin(v) {
		return s.String()
	}
	switch name := v.Type().Name(); {
	case statedict.IsBuiltin(v) && v.Kind() == reflect.Struct && !v.IsZero():
		var settings []string
		for field, value := range v.Fields() {
			if !value.IsZero() {
				settings = append(settings, fmt.Sprint(statedict.SnakeCase(field.Name), " ", value))
			}
		}
		return name + "(" + strings.Join(settings, ", ") + ")"
	case name != "":
		return importPath.ReplaceAllString(name, "")
	case v.Kind() == reflect.Struct:
		return "struct"
	}
	return v.Type().String()
}
