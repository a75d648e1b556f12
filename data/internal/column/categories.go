package column

import (
	"cmp"
	"slices"
)

// categories numbers the distinct texts of a whole column.
type categories struct {
	names []string
	codes []int32
}

// Categories returns the distinct texts of the whole column, sorted, and the index among
// them of each cell of the view. If padded, some view of the column has cells that the
// column lacks, and "" is among the texts.
func (w *View) Categories(padded bool) (codes []int64, names []string) {
	all := w.categories.Load()
	if all == nil {
		all = w.categorize()
		w.categories.Store(all)
	}
	shift := int64(0)
	if padded && !slices.Contains(all.names[:min(1, len(all.names))], "") {
		names, shift = []string{""}, 1
	}
	codes = make([]int64, w.N)
	for i := range codes {
		if row := w.row(i); row >= 0 {
			codes[i] = int64(all.codes[row]) + shift
		}
	}
	return codes, append(names, all.names...)
}

func (c *Column) categorize() *categories {
	type category struct {
		name  string
		value float64 // so that 9 comes before 10
		code  int32
	}
	var found []category
	whole, codeOf, codes := View{Column: c, N: c.n}, map[string]int32{}, make([]int32, c.n)
	for row := range codes {
		Poll(row)
		name := c.text(row)
		code, ok := codeOf[name]
		if !ok {
			code = int32(len(found))
			codeOf[name], found = code, append(found, category{name: name, code: code})
			if c.kind <= Float {
				found[code].value, _ = whole.Float(row) // no cell of a numeric column fails
			}
		}
		codes[row] = code
	}
	slices.SortFunc(found, func(a, b category) int { return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.name, b.name)) })
	names, rank := make([]string, len(found)), make([]int32, len(found))
	for i, f := range found {
		names[i], rank[f.code] = f.name, int32(i)
	}
	for row, code := range codes {
		codes[row] = rank[code]
	}
	return &categories{names, codes}
}
