package render

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// Limits on the text of a Go value.
const (
	maxText   = 20_000 // bytes, roughly
	maxItems  = 100    // of the outermost slice or map; deeper ones get a fifth
	maxDepth  = 10
	maxString = 4000 // characters of the outermost string; deeper ones get a twentieth
	lineWidth = 100
)

// A printer writes values much as %+v does, but bounded, with strings quoted, pointers
// followed and long values broken into lines.
type printer struct {
	room int // bytes left
	path []visit
}

// A visit is a pointer, map or slice that is being printed.
type visit struct {
	at unsafe.Pointer
	t  reflect.Type
}

func text(v any) string {
	p := printer{room: maxText}
	return p.value(reflect.ValueOf(v), 0)
}

func (p *printer) leaf(s string) string {
	p.room -= len(s) + 1
	return s
}

func (p *printer) value(v reflect.Value, depth int) string {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() {
		return p.leaf("<nil>")
	}
	if k := v.Kind(); (k == reflect.Pointer || k == reflect.Func || k == reflect.Chan) && v.IsNil() {
		return p.leaf(fmt.Sprintf("(%s)(nil)", typeName(v.Type())))
	}
	if s, ok := p.own(v, depth); ok {
		return p.leaf(s)
	}
	switch v.Kind() {
	case reflect.String:
		s, rest := cut(v.String(), deeper(maxString, 20, depth))
		return p.leaf(strconv.Quote(s) + rest)
	case reflect.Func, reflect.Chan:
		return p.leaf(typeName(v.Type()))
	case reflect.Pointer, reflect.Map, reflect.Slice:
		here := visit{v.UnsafePointer(), v.Type()}
		if slices.Contains(p.path, here) && (v.Kind() == reflect.Pointer || v.Len() > 0) {
			return p.leaf("<cycle>")
		}
		p.path = append(p.path, here)
		defer func() { p.path = p.path[:len(p.path)-1] }()
	case reflect.Struct, reflect.Array:
	default:
		return p.leaf(fmt.Sprint(v))
	}
	if depth >= maxDepth || len(p.path) > 3*maxDepth {
		return p.leaf(grid.Dots)
	}
	switch v.Kind() {
	case reflect.Pointer:
		return "&" + p.value(v.Elem(), depth)
	case reflect.Map:
		return p.entries(v, depth)
	case reflect.Struct:
		return p.fields(v, depth)
	}
	shown := grid.Elide(v.Len(), deeper(maxItems, 5, depth), deeper(15, 5, depth))
	return p.list("[", "]", v.Len(), shown, func(i int) string { return p.value(v.Index(i), depth+1) })
}

func deeper(limit, share, depth int) int {
	if depth > 0 {
		return limit / share
	}
	return limit
}

// own returns the text that a value gives of itself.
func (p *printer) own(v reflect.Value, depth int) (s string, ok bool) {
	if v.Type().NumMethod() == 0 {
		return "", false
	}
	switch x := v.Interface().(type) {
	case *tensor.Tensor:
		return briefTensor(x), true
	case error, fmt.Stringer:
		s, rest := cut(fmt.Sprint(x), deeper(maxText, 40, depth)) // fmt reports a panic in the method
		return s + rest, true
	}
	return "", false
}

// cut returns the first n characters of s, and a remark if there are more.
func cut(s string, n int) (first, remark string) {
	for i := range s {
		if n--; n < 0 {
			return s[:i], fmt.Sprintf("%s (%s)", grid.Dots, grid.Plural(len(s), "byte"))
		}
	}
	return s, ""
}

func typeName(t reflect.Type) string { return strings.ReplaceAll(t.String(), "main.", "") }

func (p *printer) fields(v reflect.Value, depth int) string {
	t := v.Type()
	if !v.CanAddr() {
		addressable := reflect.New(t).Elem()
		addressable.Set(v)
		v = addressable
	}
	// A library's private fields are noise, and its goroutines may be changing a map there.
	own := t.PkgPath() == "main" || t.PkgPath() == ""
	var shown []int
	for i := range t.NumField() {
		if f := t.Field(i); f.IsExported() || own && f.Name != "_" {
			shown = append(shown, i)
		}
	}
	if !own && len(shown) < t.NumField() {
		shown = append(shown, -1)
	}
	name := ""
	if t.Name() != "" {
		name = typeName(t)
	}
	return p.list(name+"{", "}", 0, shown, func(i int) string {
		f := v.Field(i)
		return p.leaf(t.Field(i).Name+":") + p.value(reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem(), depth+1)
	})
}

// entries prints the entries of a map that have the lowest keys.
func (p *printer) entries(v reflect.Value, depth int) string {
	type entry struct{ key, value reflect.Value }
	limit := deeper(maxItems, 5, depth)
	var lowest []entry
	for it, n := v.MapRange(), 0; it.Next(); n++ {
		if n%4096 == 0 {
			task.Current().Poll()
		}
		key := it.Key()
		at, _ := slices.BinarySearchFunc(lowest, key, func(e entry, key reflect.Value) int { return compare(e.key, key) })
		if at < limit {
			lowest = slices.Insert(lowest, at, entry{key, it.Value()})
			lowest = lowest[:min(len(lowest), limit)]
		}
	}
	shown := grid.Elide(len(lowest), limit, 0)
	if v.Len() > limit {
		shown = append(shown, -1)
	}
	return p.list("map[", "]", v.Len(), shown, func(i int) string {
		return p.value(lowest[i].key, depth+1) + ":" + p.value(lowest[i].value, depth+1)
	})
}

// compare orders the keys of a map.
func compare(a, b reflect.Value) int {
	if a.Kind() == reflect.Interface {
		a, b = a.Elem(), b.Elem()
	}
	switch {
	case a.Kind() != b.Kind() || !a.IsValid():
		return cmp.Compare(a.Kind(), b.Kind())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	case a.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case a.Kind() == reflect.Pointer: // printing one could meet a cycle
		return cmp.Compare(a.Pointer(), b.Pointer())
	}
	return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
}

// list joins the shown items, where -1 stands for those left out. A positive total is
// stated when some are.
func (p *printer) list(open, end string, total int, shown []int, item func(int) string) string {
	p.leaf(open + end)
	var items []string
	elided, width, widest := false, 0, 0
	for _, i := range shown {
		s := grid.Dots
		spent := p.room < 0
		if i >= 0 && !spent {
			s = item(i)
		} else {
			elided = true
		}
		n := utf8.RuneCountInString(s)
		if strings.Contains(s, "\n") {
			n = lineWidth
		}
		if items, width, widest = append(items, s), width+n+1, max(widest, n); spent {
			break
		}
	}
	if elided && total > 0 {
		end += fmt.Sprintf(" (%s in all)", grid.Count(int64(total)))
	}
	if width <= lineWidth || widest < 25 && open == "[" && !strings.HasSuffix(items[0], "]") {
		return open + strings.Join(items, " ") + end
	}
	body := strings.ReplaceAll("\n"+strings.Join(items, "\n"), "\n", "\n  ")
	p.room -= 2 * strings.Count(body, "\n")
	return open + body + "\n" + end
}
