package display

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/gradbook/gradbook/display/internal/chart"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/tensor"
)

const (
	// maxValues is the most numbers in one figure. They are copied to Go's heap.
	maxValues = 1 << 27
	// maxSeries is the most lines or groups in one figure.
	maxSeries = 256
)

// An array is numbers copied out of a tensor or out of nested slices.
type array struct {
	values []float64
	shape  []int
}

func arrayOf(op, what string, v any) array {
	if t, ok := v.(*tensor.Tensor); ok {
		m := engine.Describe(op, t)
		checkCount(op, what, m.Len())
		return array{t.Float64s(), t.Shape()}
	}
	var a array
	a.append(op, what, reflect.ValueOf(v), 0)
	return a
}

func checkCount(op, what string, n int) {
	if n > maxValues {
		engine.Fail(op, tensor.ErrShape, "%s has more than %d values, which is the limit of a figure; show a part of it", what, maxValues)
	}
}

// append adds the numbers in v, which lies at the given depth of slices.
func (a *array) append(op, what string, v reflect.Value, depth int) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if k := v.Kind(); k != reflect.Slice && k != reflect.Array {
		if depth != len(a.shape) {
			engine.Fail(op, tensor.ErrShape, "%s mixes numbers and slices", what)
		}
		a.values = append(a.values, numberOf(op, what, v))
		return
	}
	if depth == len(a.shape) && len(a.values) == 0 && depth < 8 {
		a.shape = append(a.shape, v.Len())
	}
	if depth >= len(a.shape) || a.shape[depth] != v.Len() {
		engine.Fail(op, tensor.ErrShape, "the slices in %s must be equally long and deep, and one of length %d does not fit %v", what, v.Len(), a.shape)
	}
	checkCount(op, what, len(a.values)+v.Len())
	for i := range v.Len() {
		a.append(op, what, v.Index(i), depth+1)
	}
}

// numberOf reads a Go number, a bool or a tensor of one element.
func numberOf(op, what string, v reflect.Value) float64 {
	switch {
	case !v.IsValid():
		misuse(op, "%s is nil, not a tensor or numbers", what)
	case v.CanFloat():
		return v.Float()
	case v.CanInt():
		return float64(v.Int())
	case v.CanUint():
		return float64(v.Uint())
	case v.Kind() == reflect.Bool && v.Bool():
		return 1
	case v.Kind() == reflect.Bool:
		return 0
	}
	t, ok := v.Interface().(*tensor.Tensor)
	if !ok {
		misuse(op, "%s holds a %v, not a tensor or numbers", what, v.Type())
	}
	checkScalar(op, what, t)
	return t.Item()
}

func checkScalar(op, what string, t *tensor.Tensor) engine.Meta {
	m := engine.Describe(op, t)
	if m.Len() != 1 {
		engine.Fail(op, tensor.ErrShape, "%s must be one number, and has the shape %v; reduce it, as with Mean", what, t.Shape())
	}
	return m
}

// squeezed returns the shape without its axes of size 1.
func (a array) squeezed() []int {
	return slices.DeleteFunc(slices.Clone(a.shape), func(n int) bool { return n == 1 })
}

// vectorOf reads numbers that lie along one axis.
func vectorOf(op, what string, v any) []float64 {
	a := arrayOf(op, what, v)
	if len(a.squeezed()) > 1 {
		engine.Fail(op, tensor.ErrShape, "%s must have one axis, and has the shape %v", what, a.shape)
	}
	return a.values
}

// namesOf returns the name that Names gives to each number, or the number's text.
func (s *settings) namesOf(op string, values []float64) (names []string) {
	write := grid.Apart(values, 0)
	for _, v := range values {
		switch whole := v == math.Trunc(v) && math.Abs(v) < 1e18; {
		case s.names != nil:
			if !whole || v < 0 || v >= float64(len(s.names)) {
				misuse(op, "Names gives %d names, and none for the number %v", len(s.names), v)
			}
			names = append(names, s.names[int(v)])
		case whole:
			names = append(names, fmt.Sprint(int64(v)))
		default:
			names = append(names, write(v))
		}
	}
	return names
}

// groupsOf reads the option Groups, for n items.
func (s *settings) groupsOf(op string, n int) (g chart.Groups) {
	if s.groups == nil {
		if s.names != nil {
			misuse(op, "Names needs Groups")
		}
		return g
	}
	if texts, ok := s.groups.([]string); ok {
		g.Of, g.Names = number(op, texts)
	} else {
		values := vectorOf(op, "Groups", s.groups)
		if slices.ContainsFunc(values, math.IsNaN) {
			misuse(op, "Groups holds a NaN")
		}
		var distinct []float64
		g.Of, distinct = number(op, values)
		g.Names = s.namesOf(op, distinct)
	}
	if len(g.Of) != n {
		engine.Fail(op, tensor.ErrShape, "there are %d items, but Groups has %d", n, len(g.Of))
	}
	return g
}

// number returns the distinct items, sorted, and the place of each item among them.
func number[T cmp.Ordered](op string, items []T) (places []int, distinct []T) {
	place := map[T]int{}
	for _, item := range items {
		if place[item] = 0; len(place) > maxSeries {
			misuse(op, "Groups has more than %d distinct values; it takes labels, not measurements", maxSeries)
		}
	}
	distinct = slices.Sorted(maps.Keys(place))
	for i, item := range distinct {
		place[item] = i
	}
	places = make([]int, len(items))
	for i, item := range items {
		places[i] = place[item]
	}
	return places, distinct
}
