package statedict

import (
	"encoding"
	"fmt"
	"go/token"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/gradbook/gradbook/tensor"
)

// A class says how the walk treats the values of a type.
type class int

const (
	container class = iota
	tensorPointer
	plain
	opaque // neither state nor a holder of state: a lock, a file, a curve
)

type typeInfo struct {
	class  class
	fields []field // of a struct
	err    error   // a fault in its tags
}

type field struct {
	index  int
	name   string
	frozen bool
}

// A Marshaler is a value that writes and reads its own state.
type Marshaler interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

var (
	infos  sync.Map // reflect.Type to *typeInfo
	module = strings.TrimSuffix(reflect.TypeFor[tensor.Tensor]().PkgPath(), "tensor")

	// standardRoots are the first path elements of the standard library. A path with
	// no dot is not proof: a local module may be called "myapp".
	standardRoots = strings.Fields(`archive bufio bytes compress context crypto database debug embed encoding errors
		expvar flag fmt go hash html image index internal io log math mime net os plugin reflect regexp runtime sort
		strconv strings sync syscall testing text time unicode unique weak`)
)

func infoOf(t reflect.Type) *typeInfo {
	if info, ok := infos.Load(t); ok {
		return info.(*typeInfo)
	}
	info := &typeInfo{class: classOf(t)}
	if info.class == container && t.Kind() == reflect.Struct {
		info.fields, info.err = fieldsOf(t)
	}
	infos.Store(t, info)
	return info
}

func classOf(t reflect.Type) class {
	switch {
	case t == reflect.TypeFor[*tensor.Tensor]():
		return tensorPointer
	case isData(t, 0) && !builtin(t):
		return plain
	case t.Kind() == reflect.Struct && foreign(t):
		if Marshals(t) {
			return plain
		}
		return opaque
	}
	switch t.Kind() {
	case reflect.Chan, reflect.UnsafePointer, reflect.Uintptr, reflect.Complex64, reflect.Complex128:
		return opaque
	}
	return container
}

// Marshals reports whether a pointer to t is a Marshaler.
func Marshals(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[Marshaler]())
}

// isData reports whether t is a number, a bool or a string, or nests only those in
// slices, arrays and maps. The depth ends the search in a recursive type.
func isData(t reflect.Type, depth int) bool {
	switch k := t.Kind(); {
	case depth > 16:
		return false
	case k == reflect.Slice || k == reflect.Array:
		return isData(t.Elem(), depth+1)
	case k == reflect.Map:
		return isData(t.Key(), depth+1) && isData(t.Elem(), depth+1)
	default:
		return k >= reflect.Bool && k <= reflect.Float64 && k != reflect.Uintptr || k == reflect.String
	}
}

// foreign reports whether the fields of a struct are a library's private business.
// Loading a checkpoint must not overwrite the state of a mutex or a file's descriptor.
func foreign(t reflect.Type) bool {
	path := t.PkgPath()
	if own, ok := strings.CutPrefix(path, module); ok {
		return own == "tensor" || own == "autodiff" || own == "data" || own == "display"
	}
	if path == "math/rand/v2" && t.Name() == "Rand" {
		return false // its source marshals itself
	}
	root, _, _ := strings.Cut(path, "/")
	return slices.Contains(standardRoots, root) || strings.HasPrefix(path, "gonum.org/v1/plot")
}

func fieldsOf(t reflect.Type) ([]field, error) {
	var fields []field
	var embedded []int
	for i := range t.NumField() {
		sf := t.Field(i)
		tag := sf.Tag.Get("nn")
		if tag == "-" || sf.Name == "_" {
			continue
		}
		if builtin(t) && (!sf.IsExported() || isData(sf.Type, 0)) {
			continue // a built-in layer's settings belong to the code that builds it
		}
		f, renamed := field{index: i, name: SnakeCase(sf.Name)}, false
		for word := range strings.SplitSeq(tag, ",") {
			word = strings.TrimSpace(word)
			switch name, ok := strings.CutPrefix(word, "name="); {
			case ok && name != "":
				f.name, renamed = name, true
			case word == "inline":
				f.name, renamed = "", true
			case word == "frozen":
				f.frozen = true
			case word != "":
				return nil, fmt.Errorf("the field %s of %v has the tag nn:%q; the known words are frozen, inline, name=NAME and -", sf.Name, t, tag)
			}
		}
		if sf.Anonymous && !renamed && mayHoldState(sf.Type) {
			embedded = append(embedded, len(fields))
		}
		fields = append(fields, f)
	}
	// One embedded layer is Go's nearest thing to a base class, and adds no level to
	// the names. Several would collide, so they keep the names of their types.
	if len(embedded) == 1 {
		fields[embedded[0]].name = ""
	}
	return fields, nil
}

// mayHoldState reports whether an embedded field can have named parts.
func mayHoldState(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return classOf(t) == container && (!builtin(t) || t.Name() != "Mode")
}

// SnakeCase spells a Go name as Python would: RunningMean is running_mean, QKV is
// qkv, and MLPHead is mlp_head.
func SnakeCase(name string) string {
	var b strings.Builder
	rs := []rune(name)
	for i, r := range rs {
		if i > 0 && unicode.IsUpper(r) && rs[i-1] != '_' &&
			(!unicode.IsUpper(rs[i-1]) || i+1 < len(rs) && unicode.IsLower(rs[i+1])) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

// IsOptimizer reports whether v is an optim.Optimizer, which lies above this package.
func IsOptimizer(v reflect.Value) bool {
	return v.Type().Name() == "Optimizer" && v.Type().PkgPath() == module+"nn/optim"
}

// IsPretrained reports whether the type of v is one of package pretrained's.
func IsPretrained(v reflect.Value) bool { return v.Type().PkgPath() == module+"nn/pretrained" }

// IsBuiltin reports whether the type of v is one of package nn's.
func IsBuiltin(v reflect.Value) bool { return builtin(v.Type()) }

func builtin(t reflect.Type) bool { return t.PkgPath() == module+"nn" && token.IsExported(t.Name()) }
