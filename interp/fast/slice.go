package fast

import (
	"reflect"
	"unicode/utf8"
	"unsafe"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// A growth makes room in the slices of one append.
type growth struct {
	element reflect.Type
	line    int
}

// by returns a slice with more elements, which the caller sets, if s has no room for them.
//
//go:noinline
func (g *growth) by(f *frame, s native.Slice, more int) native.Slice {
	f.Site.Line = g.line
	t, room := native.TypeOf(g.element), rt.Room(s.Cap, s.Len+more, g.element.Size())
	if room == 0 {
		return t.Grow(s, more)
	}
	grown := native.Slice{Data: t.NewArray(room), Len: s.Len + more, Cap: room}
	copierOf(g.element)(grown, s)
	return grown
}

//go:noinline
func (plain[T]) appendOne(to, from, element uintptr, g *growth) step {
	return func(f *frame) {
		s := *slot[native.Slice](f, from)
		if s.Len < s.Cap {
			s.Len++
		} else {
			s = g.by(f, s, 1)
		}
		v := *slot[T](f, element)
		*(*T)(unsafe.Add(s.Data, uintptr(s.Len-1)*unsafe.Sizeof(v))) = v
		*slot[native.Slice](f, to) = s
	}
}

func (aggregates) appendOne(_, _, _ uintptr, _ *growth) step { return nil }

// lentBy returns the local array that the elements of an append stand for, or nil.
func (c *compiler) lentBy(elements *core.Expr) *core.Reg {
	if array, ok := c.appended[elements.Reg]; ok && elements.Kind == core.Read {
		return &array
	}
	return nil
}

//go:noinline
func (c *compiler) append(s *core.Statement) step {
	to, from, element := c.register(s.Defines[0]), c.slotOf(s.Args[0]), s.Args[0].Type.Elem()
	g := &growth{element, s.Line}
	var source func(*frame) native.Slice
	if array := c.lentBy(s.Args[1]); array == nil {
		source = headerAt(c.slotOf(s.Args[1]))
	} else {
		at, length := c.register(*array), c.typeIn(*array).Len()
		if one := classOf(element).appendOne(to, from, at, g); length == 1 && one != nil {
			return one
		}
		source = whole(place{offset: at}, length)
	}
	copyAll, size := copierOf(element), element.Size()
	return func(f *frame) {
		s, more := *slot[native.Slice](f, from), source(f)
		end := s.Len
		if more.Len <= s.Cap-s.Len {
			s.Len += more.Len
		} else {
			s = g.by(f, s, more.Len)
		}
		if more.Len > 0 {
			copyAll(native.Slice{Data: unsafe.Add(s.Data, uintptr(end)*size), Len: more.Len}, more)
		}
		*slot[native.Slice](f, to) = s
	}
}

// headerAt reads the slice or string in a slot, without a capacity.
//
//go:noinline
func headerAt(at uintptr) func(*frame) native.Slice {
	return func(f *frame) native.Slice {
		return native.Slice{Data: *slot[unsafe.Pointer](f, at), Len: *slot[int](f, at+native.Word)}
	}
}

// copierOf returns the built-in copy for slices of a type.
//
//go:noinline
func copierOf(element reflect.Type) func(to, from native.Slice) int {
	if native.HasPointers(element) {
		return native.TypeOf(element).MoveAll
	}
	size := int(element.Size())
	return func(to, from native.Slice) int {
		n := min(to.Len, from.Len)
		copy(unsafe.Slice((*byte)(to.Data), n*size), unsafe.Slice((*byte)(from.Data), n*size))
		return n
	}
}

//go:noinline
func (c *compiler) copy(s *core.Statement) step {
	count, to, from := c.flag(s, 0), c.slotOf(s.Args[0]), headerAt(c.slotOf(s.Args[1]))
	copyAll := copierOf(s.Args[0].Type.Elem())
	return func(f *frame) { *slot[int](f, count) = copyAll(*slot[native.Slice](f, to), from(f)) }
}

//go:noinline
func (c *compiler) makeSlice(s *core.Statement, slow step) step {
	element := s.Operation.Results[0].Elem()
	t, surelyFit := native.TypeOf(element), uint(rt.SurelyFits/max(element.Size(), 1))
	to, length, capacity := c.register(s.Defines[0]), c.integer(flat(s.Args[0])), c.integer(flat(s.Args[1]))
	return func(f *frame) {
		if n, room := get(f, length.at, length.tree), get(f, capacity.at, capacity.tree); uint(n) <= uint(room) && uint(room) <= surelyFit {
			*slot[native.Slice](f, to) = native.Slice{Data: t.NewArray(room), Len: n, Cap: room}
		} else {
			slow(f)
		}
	}
}

//go:noinline
func (c *compiler) slice(s *core.Statement, slow step) step {
	x, result, rest := s.Args[0], s.Operation.Results[0], s.Args[1:]
	to, from := c.register(s.Defines[0]), c.slotOf(x)
	// A bound that is left out is the constant or the word that Go takes for it.
	bounds := [3]operand[int]{{at: c.zero(reflect.TypeFor[int]())}, {at: from + native.Word}, {at: from + 2*native.Word}}
	switch x.Type.Kind() {
	case reflect.String:
		bounds[2] = bounds[1]
	case reflect.Pointer:
		length := operand[int]{at: c.slotOf(&core.Expr{Kind: core.Constant, Type: reflect.TypeFor[int](), Value: reflect.ValueOf(x.Type.Elem().Len())})}
		bounds[1], bounds[2] = length, length
	}
	capacity := bounds[2].at
	for i, present := range s.Operation.Bounds {
		if present {
			bounds[i], rest = c.integer(flat(rest[0])), rest[1:]
		}
	}
	low, high, limit := bounds[0], bounds[1], bounds[2]
	if result.Kind() == reflect.String {
		return func(f *frame) {
			text, i, j := *slot[string](f, from), get(f, low.at, low.tree), get(f, high.at, high.tree)
			if uint(i) <= uint(j) && uint(j) <= uint(len(text)) {
				*slot[string](f, to) = text[i:j]
			} else {
				slow(f)
			}
		}
	}
	size := result.Elem().Size()
	return func(f *frame) {
		data, i, j, k := *slot[unsafe.Pointer](f, from), get(f, low.at, low.tree), get(f, high.at, high.tree), get(f, limit.at, limit.tree)
		if data == nil || uint(i) > uint(j) || uint(j) > uint(k) || uint(k) > uint(*slot[int](f, capacity)) {
			slow(f)
			return
		}
		if i < k { // an empty slice must not point past its array
			data = unsafe.Add(data, uintptr(i)*size)
		}
		*slot[native.Slice](f, to) = native.Slice{Data: data, Len: j - i, Cap: k - i}
	}
}

//go:noinline
func (c *compiler) convertText(s *core.Statement) step {
	to, from, x := c.register(s.Defines[0]), c.slotOf(s.Args[0]), s.Args[0].Type
	switch result, bytes := s.Operation.Results[0], reflect.TypeFor[[]byte](); {
	case result == bytes:
		return func(f *frame) { *slot[[]byte](f, to) = []byte(*slot[string](f, from)) }
	case x == bytes:
		return func(f *frame) { *slot[string](f, to) = string(*slot[[]byte](f, from)) }
	case x.Kind() == reflect.Slice:
		return func(f *frame) { *slot[string](f, to) = string(*slot[[]rune](f, from)) }
	case x.Kind() == reflect.String:
		return func(f *frame) { *slot[[]rune](f, to) = []rune(*slot[string](f, from)) }
	case x.Kind() == reflect.Int32 || x.Kind() == reflect.Uint8:
		r := c.integer(flat(s.Args[0])).tree
		return func(f *frame) { *slot[string](f, to) = string(rune(r(f))) }
	}
	return nil
}

//go:noinline
func (c *compiler) nextRune(s *core.Statement) step {
	okAt, runeAt, nextAt, textAt, offsetAt := c.flag(s, 0), c.flag(s, 1), c.flag(s, 2), c.slotOf(s.Args[0]), c.slotOf(s.Args[1])
	return func(f *frame) {
		text, offset := *slot[string](f, textAt), *slot[int](f, offsetAt)
		r, size := utf8.DecodeRuneInString(text[offset:])
		*slot[bool](f, okAt), *slot[rune](f, runeAt), *slot[int](f, nextAt) = size > 0, r, offset+size
	}
}
