package native

import (
	"reflect"
	"slices"
	"unsafe"
)

// A Copy copies values from one record to another. The zero Copy does nothing.
type Copy struct {
	scalars, pointers []move // words
	// A value of a byte or of half a word is read as it was written. Reading its whole word
	// would have to wait until that write had reached the cache.
	bytes, halves []move
	bulk          []bulkMove
	rest          bool // whether there is more than words
}

type move struct{ to, from uintptr }

type bulkMove struct {
	move
	typ Type
}

// Add makes c copy one more value. It reads no byte outside that value.
func (c *Copy) Add(to, from uintptr, t reflect.Type) {
	size, at := t.Size(), uintptr(0)
	if c.rest = c.rest || size > bulkSize || size%Word != 0; size > bulkSize {
		c.bulk = append(c.bulk, bulkMove{move{to, from}, TypeOf(t)})
		return
	}
	for pointers := appendParts(nil, 0, t); at+Word <= size; at += Word {
		if m := (move{to + at, from + at}); slices.Contains(pointers, part{at: at}) {
			c.pointers = append(c.pointers, m)
		} else {
			c.scalars = append(c.scalars, m)
		}
	}
	if at+Word/2 <= size {
		c.halves, at = append(c.halves, move{to + at, from + at}), at+Word/2
	}
	for ; at < size; at++ {
		c.bytes = append(c.bytes, move{to + at, from + at})
	}
}

// Do copies. Its three parts can be inlined, where a call is too dear.
func (c *Copy) Do(to, from unsafe.Pointer) {
	c.DoScalars(to, from)
	c.DoPointers(to, from)
	c.DoRest(to, from)
}

// DoScalars is a part of Do.
func (c *Copy) DoScalars(to, from unsafe.Pointer) {
	for _, m := range c.scalars {
		*(*uint64)(unsafe.Add(to, m.to)) = *(*uint64)(unsafe.Add(from, m.from))
	}
}

// DoPointers is a part of Do.
func (c *Copy) DoPointers(to, from unsafe.Pointer) {
	for _, m := range c.pointers {
		*(*unsafe.Pointer)(unsafe.Add(to, m.to)) = *(*unsafe.Pointer)(unsafe.Add(from, m.from))
	}
}

// DoRest is a part of Do.
func (c *Copy) DoRest(to, from unsafe.Pointer) {
	if c.rest {
		c.doRest(to, from)
	}
}

func (c *Copy) doRest(to, from unsafe.Pointer) {
	for _, m := range c.bytes {
		*(*uint8)(unsafe.Add(to, m.to)) = *(*uint8)(unsafe.Add(from, m.from))
	}
	for _, m := range c.halves {
		*(*uint32)(unsafe.Add(to, m.to)) = *(*uint32)(unsafe.Add(from, m.from))
	}
	for _, m := range c.bulk {
		m.typ.Move(unsafe.Add(to, m.to), unsafe.Add(from, m.from))
	}
}

// A Wipe makes some values of a record point to nothing. Their other bits stay. The
// zero Wipe does nothing.
type Wipe struct {
	pointers []uintptr
	bulk     []part
}

// Add makes w wipe one more value.
func (w *Wipe) Add(at uintptr, t reflect.Type) {
	if t.Kind() == reflect.Interface { // its type lives for ever
		at, t = at+Word, reflect.TypeFor[*byte]()
	}
	for _, p := range appendParts(nil, at, t) {
		if p.bulk == nil {
			w.pointers = append(w.pointers, p.at)
		} else {
			w.bulk = append(w.bulk, p)
		}
	}
}

// IsEmpty reports whether w wipes nothing.
func (w *Wipe) IsEmpty() bool { return len(w.pointers)|len(w.bulk) == 0 }

// DoPointers and then DoBulk wipe. They are apart so that each can be inlined.
func (w *Wipe) DoPointers(record unsafe.Pointer) {
	for _, at := range w.pointers {
		*(*unsafe.Pointer)(unsafe.Add(record, at)) = nil
	}
}

// DoBulk wipes the large values.
func (w *Wipe) DoBulk(record unsafe.Pointer) {
	if w.bulk != nil {
		w.doBulk(record)
	}
}

//go:noinline
func (w *Wipe) doBulk(record unsafe.Pointer) {
	for _, p := range w.bulk {
		TypeOf(p.bulk).Clear(unsafe.Add(record, p.at))
	}
}
