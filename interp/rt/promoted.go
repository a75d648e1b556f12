package rt

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/interp/rt/forge"
)

// A promotion is a method that a struct gets from a compiled type that it embeds. It
// depends only on where that field lies, so all such structs share it, with its entry
// points. A struct that embeds a tensor has hundreds, and is new at each edit.
type promotion struct {
	route    []hop
	receiver *Type // the embedded field's type
	sig      Signature
	target   func() Op

	onPointer forge.Entry
	onValue   map[reflect.Type]forge.Entry // by the struct's layout
}

// A hop leads from a struct to one of its fields.
type hop struct {
	offset  uintptr
	pointer bool // the next struct is what the field points to
}

type promotionKey struct {
	route    string
	receiver *Type
	sig      Signature
	onValue  bool
}

// Promoted returns the method that t has through a path of embedded fields, or nil
// unless one of those fields has a compiled type.
func (t *Type) Promoted(path []int, sig Signature, onValue bool) *Method {
	var route []hop
	for at := t; len(route) < len(path) && at.Kind == reflect.Struct && at.Compiled == nil; {
		i := path[len(route)]
		field, step := at.Fields[i].Type, hop{offset: at.Static().Field(i).Offset}
		if at = field; field.Kind == reflect.Pointer {
			at, step.pointer = field.Elem, true
		}
		if route = append(route, step); at.Compiled != nil {
			return t.universe.promoted(route, at, sig, onValue)
		}
	}
	return nil
}

func (u *Universe) promoted(route []hop, receiver *Type, sig Signature, onValue bool) *Method {
	u.mu.Lock()
	defer u.mu.Unlock()
	key := promotionKey{fmt.Sprint(route), receiver, sig, onValue}
	if m := u.promotions[key]; m != nil {
		return m
	}
	p := &promotion{route: route, receiver: receiver, sig: sig, onValue: map[reflect.Type]forge.Entry{}}
	p.target = sync.OnceValue(func() Op {
		if receiver.Kind == reflect.Interface {
			return Invoke(sig)
		}
		return resolve(reflect.PointerTo(receiver.Compiled), sig)
	})
	m := &Method{Type: sig.Type, OnValue: onValue, Op: p.viaPointer, promotion: p}
	if onValue {
		m.Op = p.viaValue
	}
	u.promotions[key] = m
	return m
}

func (p *promotion) viaValue(args []reflect.Value) []reflect.Value {
	args[0] = settable(args[0]).Addr()
	return p.viaPointer(args)
}

func (p *promotion) viaPointer(args []reflect.Value) []reflect.Value {
	at := args[0].UnsafePointer()
	for _, step := range p.route {
		if at == nil {
			NilPointer()
		}
		if at = unsafe.Add(at, step.offset); step.pointer {
			at = *(*unsafe.Pointer)(at)
		}
	}
	if args[0] = reflect.NewAt(p.receiver.Compiled, at); p.receiver.Kind == reflect.Interface {
		args[0] = args[0].Elem()
	}
	return p.target()(args)
}

// entries returns the entry points for a struct type. The universe is locked.
func (p *promotion) entries(t *Type, onValue bool) (entries [2]forge.Entry) {
	if p.onPointer == 0 {
		p.onPointer = entryOf(reflect.TypeFor[*byte](), p.sig, p.viaPointer)
	}
	if entries[0] = p.onPointer; !onValue {
		return entries
	}
	// An interface holds a value of one word itself. Any other it points to, and then
	// only the Func of a reflect.Method takes it whole. That is not worth the last entries.
	layout := shape(t)
	if !forge.IsWord(layout) && p.onValue[layout] == 0 && forge.UsedEntries() > forge.MaxEntries/8 {
		entries[1] = spentEntry()
		return entries
	}
	if p.onValue[layout] == 0 {
		p.onValue[layout] = entryOf(layout, p.sig, p.viaValue)
	}
	entries[1] = p.onValue[layout]
	return entries
}

// spentEntry stands for a method of any signature, since it never returns.
var spentEntry = sync.OnceValue(func() forge.Entry {
	return mustEntry(reflect.ValueOf(func() {
		panic(plainError("reflect.Method.Func cannot be called for a promoted method once so many types have been declared: use reflect.Value.Method"))
	}))
})
