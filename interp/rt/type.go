package rt

import (
	"errors"
	"maps"
	"reflect"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/gradbook/gradbook/interp/rt/forge"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// A Type describes a Go type. Identical types are one *Type within a Universe,
// whichever cell declared them. A named type repeats the structure of its
// underlying type.
type Type struct {
	ID       int
	Kind     reflect.Kind
	Text     string       // as reflect prints it
	PkgPath  string       // of a named type; empty for any other
	Declared bool         // it is declared at top level, so it replaces any other of its PkgPath and Text
	Compiled reflect.Type // set for a basic type, and a named one of a compiled package

	Elem, Key *Type
	Len       int
	Dir       reflect.ChanDir
	Fields    []Field // none for a compiled struct, which is opaque
	In, Out   []*Type
	Variadic  bool
	Needs     []Signature // an interface's methods

	universe        *Universe
	static, dynamic form
	methods         atomic.Pointer[map[string]*Method]
	routed          []*entry // those of its entries that remember a method
	heavy           atomic.Pointer[bool]
	entries         map[Signature][2]forge.Entry
}

// A Field is a field of a struct.
type Field struct {
	Name, PkgPath, Tag string
	Embedded           bool
	Type               *Type
}

// A Signature is a name and a type: a variable's, or a method's without the receiver.
type Signature struct {
	Name string
	Type *Type
}

// A Universe holds the types, variables and function slots of one notebook.
type Universe struct {
	mu         sync.Mutex // guards the making of forms
	types      map[string]*Type
	slots      map[string]*Slot
	variables  map[Signature]*Variable
	promotions map[promotionKey]*Method
	declared   map[string]*Type               // the latest of each name
	retired    map[string]*map[string]*Method // the tables of replaced types, which are often alike
	made       int                            // how many types there have been
}

// NewUniverse returns an empty Universe.
func NewUniverse() (*Universe, error) {
	debug.SetMaxStack(1<<30 + 1) // above maxStack and its margin, since passing this is fatal
	return &Universe{
		types: map[string]*Type{}, slots: map[string]*Slot{}, variables: map[Signature]*Variable{},
		promotions: map[promotionKey]*Method{}, declared: map[string]*Type{}, retired: map[string]*map[string]*Method{},
	}, errors.Join(forge.Verify(), native.Verify())
}

// Intern returns the type with the given key. The caller fills in a fresh one,
// which may meanwhile become an element of others.
func (u *Universe) Intern(key string) (t *Type, fresh bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if t = u.types[key]; t != nil {
		return t, false
	}
	u.made++
	t = &Type{ID: u.made, universe: u}
	u.types[key] = t
	return t, true
}

// Forget undoes the interning of a type that could not be filled in, and of those
// made since, which may refer to it.
func (u *Universe) Forget(t *Type) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.types, func(_ string, other *Type) bool { return other.ID >= t.ID })
}

// Named reports whether the type was declared with a name.
func (t *Type) Named() bool { return t.PkgPath != "" }

// parts returns the types that t is made of.
func (t *Type) parts() []*Type {
	parts := append(append([]*Type{}, t.In...), t.Out...)
	for _, p := range []*Type{t.Key, t.Elem} {
		if p != nil {
			parts = append(parts, p)
		}
	}
	for _, f := range t.Fields {
		parts = append(parts, f.Type)
	}
	return parts
}

// Reaches reports whether t, or a type that it is made of, satisfies f.
func (t *Type) Reaches(f func(*Type) bool) bool {
	return reaches(t, (*Type).parts, f, map[*Type]bool{})
}

func reaches(t *Type, next func(*Type) []*Type, f func(*Type) bool, seen map[*Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	if f(t) {
		return true
	}
	for _, p := range next(t) {
		if reaches(p, next, f, seen) {
			return true
		}
	}
	return false
}

// byDynamic maps every dynamic form that a type has had to the *Type.
var byDynamic sync.Map

// describe returns the type that has or had the dynamic form, or nil for a type
// that compiled code made.
func describe(dynamic reflect.Type) *Type {
	if t, ok := byDynamic.Load(dynamic); ok {
		return t.(*Type)
	}
	return nil
}
