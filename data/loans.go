package data

import (
	"slices"
	"sync"

	"github.com/petermattis/goid"

	"github.com/gradbook/gradbook/data/internal/column"
)

// It is natural to write t.Filter(func(i int) bool { return t.Float64s("x")[i] > 0 }), and
// a fresh slice for each row would make that quadratic. So while a goroutine is in Filter,
// it is lent the same slice again, unless it proves to be one that changes its slices.

// lenders maps the id of each goroutine that is in Filter to its *lender.
var lenders sync.Map

// maxLoans bounds the memory of a function that makes a new table for each row.
const maxLoans = 256

type lender struct {
	row   int // that Filter is at
	loans map[loanKey]*loan
}

type loanKey struct {
	op    string
	cells *column.Column
	rows  *int32
	n     int
}

type loan struct {
	name    string
	slice   any
	intact  func() bool
	row     int  // for which it was made
	decided bool // the row has passed, and showed whether the borrower changes the slice
	shared  bool
}

// lending runs a Filter.
func lending(filter func(*lender)) {
	id, l := goid.Get(), &lender{loans: map[loanKey]*loan{}}
	if outer, nested := lenders.Swap(id, l); nested {
		defer lenders.Store(id, outer)
	} else {
		defer lenders.Delete(id)
	}
	filter(l)
	for key, loan := range l.loans {
		if loan.shared && !loan.intact() {
			misuse("Filter", "its function changed the slice of %s(%q), which its calls share; change a slices.Clone of it", key.op, loan.name)
		}
	}
}

// lend returns read's result, or an earlier one.
func lend[T comparable](op string, v *column.View, read func() []T) []T {
	found, _ := lenders.Load(goid.Get())
	l, _ := found.(*lender)
	if l == nil || v.N == 0 {
		return read()
	}
	key := loanKey{op: op, cells: v.Column, n: v.N}
	if v.Rows != nil {
		key.rows = &v.Rows[0]
	}
	switch old := l.loans[key]; {
	case old == nil && len(l.loans) < maxLoans:
		slice := read()
		same := func(a, b T) bool { return a == b || a != a && b != b } //nolint:staticcheck,gocritic // NaN
		l.loans[key] = &loan{name: v.Name, slice: slice, row: l.row, intact: func() bool { return slices.EqualFunc(slice, read(), same) }}
		return slice
	case old != nil:
		if !old.decided && old.row != l.row {
			old.decided, old.shared = true, old.intact()
		}
		if old.shared {
			return old.slice.([]T)
		}
	}
	return read()
}
