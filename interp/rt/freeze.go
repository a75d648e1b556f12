package rt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/petermattis/goid"
)

// Go ends the process when compiled code reads a map that a goroutine writes. So while
// such code reads a cell's values, all map operations of cell code wait. They go on
// whenever it calls a method of the cell's, which may wait for them in turn.

// freezer is the id of the goroutine that holds all of mapLocks, or 0.
var freezer atomic.Int64

func freeze() {
	for i := range mapLocks {
		mapLocks[i].Lock()
	}
	freezer.Store(goid.Get())
}

func thaw() {
	freezer.Store(0)
	for i := range mapLocks {
		mapLocks[i].Unlock()
	}
}

func isFreezer() bool {
	id := freezer.Load()
	return id != 0 && id == goid.Get()
}

// Reading runs f, which reads the values and the maps in them. It must wait for no
// other goroutine, except in methods that cells declared.
func Reading(f func(), values ...any) {
	if slices.ContainsFunc(values, mayShowMap) && !isFreezer() {
		freeze()
		defer thaw()
	}
	f()
}

// Thawed runs f with the maps free, also inside Reading.
func Thawed(f func()) {
	if isFreezer() {
		thaw()
		defer freeze()
	}
	f()
}

var showsMap sync.Map // reflect.Type to bool

// mayShowMap reports whether a value may lead to a map that cell code can write.
func mayShowMap(v any) bool {
	t := reflect.TypeOf(v)
	if t == nil || t.Kind() < reflect.Array || t.Kind() == reflect.String {
		return false
	}
	known, ok := showsMap.Load(t)
	if !ok {
		known = leadsToMap(t, map[reflect.Type]bool{})
		showsMap.Store(t, known)
	}
	return known.(bool)
}

func leadsToMap(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Array, reflect.Pointer, reflect.Slice:
		return leadsToMap(t.Elem(), seen)
	case reflect.Struct:
		own := t.PkgPath() == "" || describe(t) != nil
		for f := range t.Fields() {
			if (own || f.IsExported()) && leadsToMap(f.Type, seen) {
				return true
			}
		}
		return t == reflect.TypeFor[reflect.Value]()
	}
	return t.Kind() == reflect.Map || t.Kind() == reflect.Interface
}

func sprint(a ...any) (s string) {
	Reading(func() { s = fmt.Sprint(a...) }, a...)
	return s
}

func sprintln(a ...any) (s string) {
	Reading(func() { s = fmt.Sprintln(a...) }, a...)
	return s
}

func sprintf(format string, a ...any) (s string) {
	Reading(func() { s = fmt.Sprintf(format, a...) }, a...)
	return s
}

func errorf(format string, a ...any) (err error) {
	Reading(func() { err = fmt.Errorf(format, a...) }, a...)
	return err
}

// The writer may wait for other goroutines, so it gets the text afterwards.

func fprint(w io.Writer, a ...any) (int, error)   { return w.Write([]byte(sprint(a...))) }
func fprintln(w io.Writer, a ...any) (int, error) { return w.Write([]byte(sprintln(a...))) }
func fprintf(w io.Writer, format string, a ...any) (int, error) {
	return w.Write([]byte(sprintf(format, a...)))
}

func logPrint(l *log.Logger, a ...any)            { l.Print(sprint(a...)) }
func logPrintln(l *log.Logger, a ...any)          { l.Print(sprintln(a...)) }
func logPrintf(l *log.Logger, f string, a ...any) { l.Print(sprintf(f, a...)) }

func marshal(v any) (data []byte, err error) {
	Reading(func() { data, err = json.Marshal(v) }, v)
	return data, err
}

func marshalIndent(v any, prefix, indent string) (data []byte, err error) {
	Reading(func() { data, err = json.MarshalIndent(v, prefix, indent) }, v)
	return data, err
}

// encode is Encoder.Encode. The encoder escapes and indents the text as it is set to.
func encode(e *json.Encoder, v any) error {
	if !mayShowMap(v) {
		return e.Encode(v)
	}
	var text bytes.Buffer
	plain := json.NewEncoder(&text)
	plain.SetEscapeHTML(false)
	var err error
	Reading(func() { err = plain.Encode(v) }, v)
	if err != nil {
		return err
	}
	return e.Encode(json.RawMessage(text.Bytes()))
}

func deepEqual(a, b any) (equal bool) {
	Reading(func() { equal = reflect.DeepEqual(a, b) }, a, b)
	return equal
}
