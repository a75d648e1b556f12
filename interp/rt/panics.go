package rt

import (
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/gradbook/gradbook/internal/system/hostmem"
)

// The functions here commit the very mistake that lowered code has found, so that
// the panic is the runtime's own, in type and text.

// NilPointer panics as a nil dereference does.
func NilPointer() {
	var p *int
	_ = *p //nolint:govet // the fault is the point
}

// NilReceiver panics as a call of a value's method through a nil pointer does.
func (t *Type) NilReceiver(method string) {
	_, name, _ := strings.Cut(t.Text, ".")
	panic(plainError(fmt.Sprintf("value method %s.%s called using nil *%s pointer", t.Text, method, name)))
}

// OutOfRange panics as an index of the given length does. An unsigned index has been
// converted to int.
func OutOfRange(index, length int, unsigned bool) {
	if s := make([]struct{}, length); unsigned {
		_ = s[uint(index)]
	} else {
		_ = s[index]
	}
}

// DivideByZero panics as an integer division by zero does.
func DivideByZero() {
	zero := 0
	_ = 1 / zero
}

// NegativeShift panics as a shift by a negative count does.
func NegativeShift() {
	count := -1
	_ = 1 << count
}

// Panic is the built-in panic.
func Panic(v any) { panic(v) }

// plainError is a runtime.Error that Go offers no way to provoke.
type plainError string

func (plainError) RuntimeError()   {}
func (e plainError) Error() string { return string(e) }

func runtimeError(text string) error { return plainError("runtime error: " + text) }

// integer returns an operand of any integer type, saturated to int.
func integer(v reflect.Value) int {
	if v.CanInt() {
		return int(v.Int())
	}
	return int(min(v.Uint(), math.MaxInt))
}

// SurelyFits is the bytes that an allocation may take unchecked.
const SurelyFits = 64 << 20

// reserve panics if count elements of a size are more than the machine has. Go
// would end the process.
func reserve(count int, size uintptr) {
	if bytes := float64(count) * float64(size); bytes > SurelyFits {
		if free := hostmem.Read().Available; bytes > float64(free) {
			panic(runtimeError(fmt.Sprintf("out of memory: %d elements need %.0f MiB, and the machine has %d MiB free", count, bytes/(1<<20), free>>20)))
		}
	}
}
