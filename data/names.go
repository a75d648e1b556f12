package data

import (
	"fmt"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/internal/show/grid"
)

// A field is a column of a table.
type field struct {
	name   string
	cells  *column.Column
	origin int  // its index in Table.rows
	padded bool // a left join added missing cells
}

// A schema is the columns of a table, which the tables of its rows share.
type schema struct {
	fields []field
	// exact and loose give the index of a name, or -1 for a loose one that fits several.
	exact, loose func() map[string]int
}

func schemaOf(fields []field) schema {
	index := func(spell func(string) string) func() map[string]int {
		return sync.OnceValue(func() map[string]int {
			at := make(map[string]int, len(fields))
			for i, f := range fields {
				name := spell(f.name)
				if other, taken := at[name]; taken && (other < 0 || fields[other].name != f.name) {
					i = -1
				}
				at[name] = i
			}
			return at
		})
	}
	return schema{fields, index(func(s string) string { return s }), index(fold)}
}

func fold(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, norm.NFC.String(strings.TrimSpace(name)))
}

// index returns the place of a column, or -1.
func (s schema) index(name string) int {
	if len(s.fields) == 0 {
		return -1
	}
	at, ok := s.exact()[name]
	if !ok {
		if at, ok = s.loose()[fold(name)]; !ok {
			return -1
		}
	}
	return at
}

// find returns the place of each named column.
func (t *Table) find(op string, names ...string) []int {
	found := make([]int, len(names))
	for i, name := range names {
		if found[i] = t.index(name); found[i] < 0 {
			list := grid.Clean(fmt.Sprintf("%q", t.Columns()[:min(len(t.fields), 100)]), 600)
			misuse(op, "there is no column %q among %s", name, strings.Join(append([]string{list}, t.notes...), "; "))
		}
	}
	return found
}

func (t *Table) view(at int) *column.View {
	f := t.fields[at]
	return &column.View{Column: f.cells, Name: f.name, Rows: t.rows[f.origin], N: t.n}
}

func (t *Table) column(op, name string) *column.View { return t.view(t.find(op, name)[0]) }

// views returns the named columns, or all if none is named.
func (t *Table) views(op string, names []string) (views []*column.View) {
	for _, at := range t.find(op, names...) {
		views = append(views, t.view(at))
	}
	if len(names) == 0 {
		for at := range t.fields {
			views = append(views, t.view(at))
		}
	}
	return views
}
