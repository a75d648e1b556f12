package rt

import (
	"fmt"
	"go/token"
	"maps"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/interp/rt/forge"
)

// SetMethods replaces the methods of t. It reports whether dynamic forms went out
// of date by that: Go caches which interfaces a type satisfies, so a type that
// compiled code has seen can never change its method set, and gets a new form.
func (t *Type) SetMethods(methods map[string]*Method) (outdated bool) {
	u := t.universe
	u.mu.Lock()
	defer u.mu.Unlock()
	defer epoch.Add(1)
	if t.Declared {
		if old := u.declared[t.PkgPath+" "+t.Text]; old != nil && old != t {
			old.retire()
		}
		u.declared[t.PkgPath+" "+t.Text] = t
	}
	before := t.exportedMethods()
	t.setTable(&methods)
	same := func(a, b *Method) bool {
		return a.Type == b.Type && a.OnValue == b.OnValue && a.promotion == b.promotion
	}
	if t.dynamic.Load() == nil || maps.EqualFunc(before, t.exportedMethods(), same) {
		return false
	}
	users := u.users()
	for pending := []*Type{t}; len(pending) > 0; pending = pending[1:] {
		pending[0].dynamic.Store(nil)
		pending = append(pending, users[pending[0]]...)
		delete(users, pending[0])
	}
	return true
}

// users returns, for each type, those whose dynamic form refers to its own.
func (u *Universe) users() map[*Type][]*Type {
	users := map[*Type][]*Type{}
	signatures := map[*map[string]*Method][]*Type{} // of each table: retired types share theirs
	for _, t := range u.types {
		table := t.methods.Load()
		if _, known := signatures[table]; !known {
			signatures[table] = nil
			for _, m := range t.exportedMethods() {
				if m.promotion == nil { // otherwise all its types are compiled
					signatures[table] = append(signatures[table], m.Type)
				}
			}
		}
		for _, part := range append(t.parts(), signatures[table]...) {
			users[part] = append(users[part], t)
		}
	}
	return users
}

// retire lets go of the code of a type that a later declaration has replaced. Types
// live for ever, and that code holds the interpreter of a whole cell. Values of the type
// still have their methods, but only those of compiled types can be called.
func (t *Type) retire() {
	table := t.methods.Load()
	if table == nil {
		return
	}
	var key strings.Builder
	retired := map[string]*Method{}
	for _, name := range slices.Sorted(maps.Keys(*table)) {
		m := (*table)[name]
		if retired[name] = m; m.promotion == nil {
			retired[name] = &Method{Type: m.Type, OnValue: m.OnValue}
		}
		fmt.Fprintf(&key, "%s %d %t %p;", name, m.Type.ID, m.OnValue, m.promotion)
	}
	u := t.universe
	if u.retired[key.String()] == nil {
		u.retired[key.String()] = &retired
	}
	t.setTable(u.retired[key.String()])
}

func (t *Type) method(name string) *Method {
	if table := t.methods.Load(); table != nil {
		return (*table)[name]
	}
	return nil
}

func (t *Type) exportedMethods() map[string]*Method {
	exported := map[string]*Method{}
	if table := t.methods.Load(); table != nil {
		for name, m := range *table {
			if token.IsExported(name) {
				exported[name] = m
			}
		}
	}
	return exported
}

// methods returns the table of a dynamic form of t.
func (b builder) methods(t *Type, methods map[string]*Method) (table []forge.Method) {
	for name, m := range methods {
		entries := t.entriesOf(Signature{name, m.Type}, m)
		table = append(table, forge.Method{Name: name, Signature: b.of(m.Type), OnPointer: entries[0], OnValue: entries[1]})
	}
	return table
}

// entriesOf returns the code by which compiled callers reach a method, on a pointer and
// on a value. The universe is locked.
func (t *Type) entriesOf(sig Signature, m *Method) [2]forge.Entry {
	if m.promotion != nil {
		return m.promotion.entries(t, m.OnValue)
	}
	if t.entries == nil {
		t.entries = map[Signature][2]forge.Entry{}
	}
	entries := t.entries[sig]
	if entries[0] == 0 {
		entries[0] = newEntry(t, sig, true)
	}
	if entries[1] == 0 && m.OnValue {
		entries[1] = newEntry(t, sig, false)
	}
	if t.entries[sig] = entries; !m.OnValue {
		entries[1] = 0
	}
	return entries
}
