// Package render turns any Go value into what a notebook shows for it. It is not
// public API.
package render

import (
	"fmt"
	"image"
	"reflect"
	"strings"

	"gonum.org/v1/plot"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/show/picture"
	"github.com/gradbook/gradbook/internal/show/summary"
	"github.com/gradbook/gradbook/tensor"
)

// Self makes the struct that embeds it show itself, with no exported method. It does
// the work of Value.
type Self func() (output.Bundle, bool)

func (s Self) bundle() (output.Bundle, bool) {
	if s == nil {
		panic("it was not made by its package's New function")
	}
	return s()
}

// Value returns v in a bounded size, always with a plain-text form. It keeps nothing of v.
// It reports false for a curve that the running cell shows already.
func Value(v any) (b output.Bundle, ok bool) {
	if r := reflect.ValueOf(v); r.Kind() == reflect.Pointer && r.IsNil() {
		return output.Text(text(v)), true
	}
	defer func() {
		if cause := recover(); cause != nil {
			b, ok = output.Text(fmt.Sprintf("<cannot show a %s: %v>", typeName(reflect.TypeOf(v)), cause)), true
		}
	}()
	var err error
	switch x := v.(type) {
	case interface{ bundle() (output.Bundle, bool) }:
		return x.bundle()
	case *tensor.Tensor:
		b = tensorBundle(x)
	case *plot.Plot:
		b, err = picture.Plot(x)
	case image.Image:
		b, err = picture.Image(x)
	case interface{ HTML() string }:
		b = output.Text(text(v))
		b.Data["text/html"] = x.HTML()
	default:
		if rows, ok := summary.Of(v); ok {
			b = gridBundle(modelGrid(rows))
		} else if g, ok := recordsGrid(reflect.ValueOf(v)); ok {
			b = gridBundle(g)
		} else {
			b = output.Text(text(v))
		}
	}
	if err != nil {
		b = output.Text("<" + err.Error() + ">")
	}
	b.Data["text/plain"] = strings.ToValidUTF8(b.Data["text/plain"], "\ufffd")
	return b, true
}

func gridBundle(g grid.Grid) output.Bundle {
	b := output.Text(g.Text())
	b.Data["text/html"] = g.HTML()
	return b
}
