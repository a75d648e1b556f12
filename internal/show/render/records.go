package render

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/gradbook/gradbook/internal/show/grid"
)

// Limits on the table of a slice of structs.
const (
	maxRecords = 60
	maxFields  = 24
)

// recordsGrid has a row for each struct of a slice or an array, and a column for each
// field. It reports false for other values, and for structs that have a text of their own.
func recordsGrid(v reflect.Value) (g grid.Grid, ok bool) {
	if k := v.Kind(); k != reflect.Slice && k != reflect.Array || v.Len() == 0 || hasText(v.Type()) || hasText(v.Type().Elem()) {
		return g, false
	}
	t := v.Type().Elem()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	fields := columnsOf(t)
	if len(fields) == 0 {
		return g, false
	}
	g = grid.Grid{Title: grid.Plural(v.Len(), "row"), Header: [][]string{{""}}, Left: []bool{false}, Stub: true}
	if t.Name() != "" {
		g.Title += " of " + typeName(t)
	}
	if len(fields) > maxFields {
		g.Notes = []string{fmt.Sprintf("the first %d of %d fields", maxFields, len(fields))}
		fields = fields[:maxFields]
	}
	for _, f := range fields {
		zero := reflect.Zero(f.Type)
		g.Header[0], g.Left = append(g.Header[0], f.Name), append(g.Left, !zero.CanInt() && !zero.CanUint() && !zero.CanFloat())
	}
	for _, i := range grid.Elide(v.Len(), maxRecords, 10) {
		row := []string{indexText(i)}
		var record reflect.Value
		if i >= 0 {
			record = reflect.Indirect(v.Index(i))
		}
		if record.IsValid() && !record.CanAddr() {
			addressable := reflect.New(t).Elem()
			addressable.Set(record)
			record = addressable
		}
		for _, f := range fields {
			switch {
			case i < 0:
				row = append(row, grid.Dots)
			case !record.IsValid():
				row = append(row, "<nil>")
			default:
				row = append(row, fieldText(reflect.NewAt(f.Type, record.FieldByIndex(f.Index).Addr().UnsafePointer()).Elem()))
			}
		}
		g.Rows = append(g.Rows, row)
	}
	return g, true
}

func hasText(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[fmt.Stringer]()) || t.Implements(reflect.TypeFor[error]())
}

// columnsOf returns the fields of a struct that are shown. Those of an embedded struct
// count as its own, and a library's private ones are noise.
func columnsOf(t reflect.Type) (fields []reflect.StructField) {
	if t.Kind() != reflect.Struct {
		return nil
	}
	own := t.PkgPath() == "main" || t.PkgPath() == ""
	for f := range t.Fields() {
		if !f.IsExported() && (!own || f.Name == "_") {
			continue
		}
		parts := []reflect.StructField{f}
		if inner := columnsOf(f.Type); f.Anonymous && !hasText(f.Type) && len(inner) > 0 {
			parts = inner
			for i := range parts {
				parts[i].Index = append([]int{f.Index[0]}, parts[i].Index...)
			}
		}
		fields = append(fields, parts...)
	}
	return fields
}

// fieldText writes a value on one line.
func fieldText(v reflect.Value) string {
	if at, ok := reflect.TypeAssert[time.Time](v); ok {
		return strings.TrimSuffix(at.Format(time.DateTime), " 00:00:00")
	}
	switch {
	case hasText(v.Type()):
	case v.Kind() == reflect.String:
		return v.String()
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'g', 7, v.Type().Bits())
	}
	return Brief(v)
}

// Brief returns a value on one short line, as it reads inside another.
func Brief(v reflect.Value) string {
	p := printer{room: 200}
	lines := strings.Split(p.value(v, 1), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return strings.Join(lines, " ")
}
