package forge

import (
	"hash/fnv"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// immortal holds all that forged types point to. The collector does not scan a
// forged type, whose layout it could not be told.
var immortal struct {
	sync.Mutex
	values []any
}

func retain(values ...any) {
	immortal.Lock()
	defer immortal.Unlock()
	immortal.values = append(immortal.values, values...)
}

// A Draft is a type under construction. Its Type can be an element of other
// types at once, which is how a type comes to refer to itself. Values of it may
// be made only after Define and SetMethods.
type Draft struct {
	value, pointer block
}

// A block is the memory of one type: header, uncommon part, a function's
// parameters, methods.
type block struct {
	base unsafe.Pointer
	kind reflect.Kind
}

// A Name says what a forged type is called.
type Name struct {
	Text    string // as reflect's String gives it, such as "main.point"
	PkgPath string // empty for an unnamed type
}

// Declare starts a type with room for the given number of methods. The shape is
// any type with the same kind and memory layout, and for a function the same
// number of parameters and results.
func Declare(name Name, shape reflect.Type, methods int) *Draft {
	d := &Draft{
		value:   newBlock(name, shape, methods),
		pointer: newBlock(Name{Text: "*" + name.Text}, reflect.TypeFor[*byte](), methods),
	}
	(*pointerHeader)(d.pointer.base).elem = d.value.base
	d.value.header().pointerTo = addReflectOff(d.pointer.base)
	addReflectOff(d.value.base)
	return d
}

func newBlock(name Name, shape reflect.Type, methods int) block {
	offset := unsafe.Sizeof(uncommon{})
	if shape.Kind() == reflect.Func {
		offset += uintptr(shape.NumIn()+shape.NumOut()) * unsafe.Sizeof(uintptr(0))
	}
	size := headerSize(shape.Kind()) + offset + uintptr(methods+1)*unsafe.Sizeof(method{})
	memory := make([]uint64, size/8)
	retain(memory)
	b := block{unsafe.Pointer(&memory[0]), shape.Kind()}

	hash := fnv.New32a()
	hash.Write([]byte(name.Text))
	*b.header() = header{hash: hash.Sum32(), name: nameHandle(name.Text), flags: flagUncommon}
	if name.PkgPath != "" {
		b.header().flags |= flagNamed
	}
	*b.uncommon() = uncommon{pkgPath: nameHandle(name.PkgPath), offset: uint32(offset)}
	b.adopt(shape)
	return b
}

func (b block) header() *header     { return (*header)(b.base) }
func (b block) uncommon() *uncommon { return (*uncommon)(unsafe.Add(b.base, headerSize(b.kind))) }

// adopt takes over the structure of t, and keeps the block's identity.
func (b block) adopt(t reflect.Type) {
	const identity = flagUncommon | flagExtraStar | flagNamed
	retain(t)
	h, size := b.header(), headerSize(b.kind)
	was := *h
	copy(unsafe.Slice((*byte)(b.base), size), unsafe.Slice((*byte)(address(t)), size))
	h.hash, h.name, h.pointerTo = was.hash, was.name, was.pointerTo
	h.flags = h.flags&^identity | was.flags&identity
	if b.kind == reflect.Func {
		params := slices.Concat(slices.Collect(t.Ins()), slices.Collect(t.Outs()))
		first := unsafe.Add(unsafe.Pointer(b.uncommon()), unsafe.Sizeof(uncommon{}))
		for i, p := range params {
			unsafe.Slice((*unsafe.Pointer)(first), len(params))[i] = address(p)
		}
	}
}

// Type returns the type being built.
func (d *Draft) Type() reflect.Type { return typeAt(d.value.base) }

// Define gives the type its underlying type. For a struct, embedded lists the
// fields that are to count as embedded.
func (d *Draft) Define(underlying reflect.Type, embedded ...int) {
	d.value.adopt(underlying)
	if len(embedded) == 0 {
		return
	}
	s := (*structHeader)(d.value.base)
	fields := slices.Clone(s.fields)
	for _, i := range embedded {
		f := underlying.Field(i)
		fields[i].name = encodeName(f.Name, string(f.Tag), true)
	}
	retain(fields)
	s.fields = fields
}

// A Method is an exported method of a forged type T.
type Method struct {
	Name      string
	Signature reflect.Type // without the receiver
	OnPointer Entry        // takes a *T
	OnValue   Entry        // takes a T; zero if only *T has the method
}

// SetMethods fills the method tables of T and *T.
func (d *Draft) SetMethods(methods []Method) {
	methods = slices.SortedFunc(slices.Values(methods), func(a, b Method) int { return strings.Compare(a.Name, b.Name) })
	oneWord := IsWord(d.Type())
	for _, m := range methods {
		name, signature := nameHandle(m.Name), addReflectOff(address(m.Signature))
		d.pointer.add(method{name, signature, int32(m.OnPointer), int32(m.OnPointer)})
		switch {
		case m.OnValue == 0:
		case oneWord: // an interface holds such a value itself, and points to any other
			d.value.add(method{name, signature, int32(m.OnValue), int32(m.OnValue)})
		default:
			d.value.add(method{name, signature, int32(m.OnPointer), int32(m.OnValue)})
		}
	}
}

func (b block) add(m method) {
	u := b.uncommon()
	*(*method)(unsafe.Add(unsafe.Pointer(u), uintptr(u.offset)+uintptr(u.count)*unsafe.Sizeof(m))) = m
	u.count++
	u.exported++
}
