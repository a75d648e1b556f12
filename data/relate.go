package data

import (
	"fmt"
	"iter"
	"slices"

	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/tensor"
)

// SortBy returns the rows in rising order of the first column, then of the second, and so
// on. Text sorts by its bytes. Missing values come last, and equal rows keep their order.
func (t *Table) SortBy(columns ...string) *Table { return t.sortBy("SortBy", columns, false) }

// SortByDescending is [Table.SortBy] in falling order. Missing values still come last.
func (t *Table) SortByDescending(columns ...string) *Table {
	return t.sortBy("SortByDescending", columns, true)
}

func (t *Table) sortBy(op string, columns []string, descending bool) *Table {
	var rows []int32
	for _, v := range slices.Backward(t.keyColumns(op, columns)) {
		warnOfTextDates(op, v)
		ranks, count := v.Ranks(descending)
		rows, _ = column.Bucket(rows, ranks, count)
	}
	return t.take(rows)
}

func (t *Table) keyColumns(op string, names []string) []*view {
	if len(names) == 0 {
		misuse(op, "it needs the name of at least one column")
	}
	return t.views(op, names)
}

// keys numbers the rows of tables alike, given the same key columns of each.
func keys(strict bool, tables ...[]*view) (all [][]int32, count int) {
	for k := range tables[0] {
		var views []*view
		for _, columns := range tables {
			views = append(views, columns[k])
		}
		if next, n := column.Keys(views...); k == 0 {
			all, count = next, n
		} else {
			count = column.Combine(all, next, strict)
		}
	}
	return all, count
}

// GroupBy yields the rows that agree in the named columns, with the text of those cells, in
// order of first appearance. The rows with a missing value form a group too.
//
//	for key, part := range sales.GroupBy("shop") {
//		fmt.Println(key[0], part.Tensor("amount").Sum().Item())
//	}
func (t *Table) GroupBy(columns ...string) iter.Seq2[[]string, *Table] {
	views := t.keyColumns("GroupBy", columns)
	return func(yield func([]string, *Table) bool) {
		all, count := keys(false, views)
		rows, starts := column.Bucket(nil, all[0], count)
		for row, k := range all[0] {
			group := rows[starts[k]:starts[k+1]:starts[k+1]]
			if column.Poll(row); int(group[0]) != row {
				continue
			}
			key := make([]string, len(views))
			for i, v := range views {
				key[i] = v.Text(row)
			}
			if !yield(key, t.take(group)) {
				return
			}
		}
	}
}

// Join returns a row for each pair of rows that agree in the named columns, or in all that
// the tables share if none is named. The rows are in this table's order, and the other
// table's remaining columns follow this one's, with a suffix such as ".1" if the name is
// taken. A missing value matches nothing. [Table.Notes] tells how many rows found no match.
func (t *Table) Join(other *Table, on ...string) *Table { return t.join("Join", other, on) }

// LeftJoin is [Table.Join], but keeps the rows that find no match, with missing values in
// the other table's columns.
func (t *Table) LeftJoin(other *Table, on ...string) *Table { return t.join("LeftJoin", other, on) }

func (t *Table) join(op string, other *Table, on []string) *Table {
	if other == nil {
		misuse(op, "the other table is nil")
	}
	if len(on) == 0 {
		on = slices.DeleteFunc(t.Columns(), func(name string) bool { return other.index(name) < 0 })
	}
	left, right, unmatched := match(op, t.keyColumns(op, on), other.keyColumns(op, on))
	a, b := t.take(left), other.Drop(on...).take(right)

	fields := slices.Concat(a.fields, b.fields)
	for i, name := range column.UniqueNames(slices.Concat(a.Columns(), b.Columns()))[len(a.fields):] {
		f := &fields[len(a.fields)+i]
		f.name, f.origin, f.padded = name, f.origin+len(a.rows), f.padded || op == "LeftJoin" && unmatched > 0
	}
	notes := slices.Concat(t.notes, other.notes)
	if unmatched > 0 {
		notes = append(notes, fmt.Sprintf("%s found no match for %d of %s, by %q", op, unmatched, grid.Plural(t.n, "row"), on))
	}
	return &Table{schemaOf(fields), slices.Concat(a.rows, b.rows), a.n, notes}
}

// match returns the pairs of rows whose keys agree.
func match(op string, a, b []*view) (left, right []int32, unmatched int) {
	all, count := keys(true, a, b)
	rows, starts := column.Bucket(nil, all[1], count)
	partners := func(k int32) []int32 {
		if k == 0 {
			return nil
		}
		return rows[starts[k]:starts[k+1]]
	}
	var none []int32
	if op == "LeftJoin" {
		none = []int32{-1}
	}
	var n int64
	for _, k := range all[0] {
		n += int64(max(len(partners(k)), len(none)))
	}
	if limit := min(column.MaxRows, tensorfile.HeapLimit()/16); n > limit {
		fail(op, tensor.ErrOutOfMemory, "the result would have %d rows, and the limit is %d; do the keys repeat in both tables?", n, limit)
	}
	left, right = make([]int32, 0, n), make([]int32, 0, n)
	for row, k := range all[0] {
		column.Poll(row)
		found := partners(k)
		if len(found) == 0 {
			found, unmatched = none, unmatched+1
		}
		for _, partner := range found {
			left, right = append(left, int32(row)), append(right, partner)
		}
	}
	return left, right, unmatched
}
