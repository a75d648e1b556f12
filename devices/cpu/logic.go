package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// isLogic reports whether a map is logic on rows of adjacent Bools, which logic can do eight at a time.
func (j *mapJob) isLogic() bool {
	for i, d := range j.dtypes[:j.operands] {
		if d != devices.Bool || j.planes[i].Col != 1 {
			return false
		}
	}
	return j.op == devices.And || j.op == devices.Or || j.op == devices.Xor || j.op == devices.Not
}

func logic(op devices.Op, m *[4]matrix, rows, cols int) {
	for i := range rows {
		dst, a, b := m[0].At(i, 0).Addr, m[1].At(i, 0).Addr, m[devices.Ops[op].Arity].At(i, 0).Addr
		bitwise(op, native.Slice[uint64](dst, cols/8), native.Slice[uint64](a, cols/8), native.Slice[uint64](b, cols/8), 0x0101010101010101)
		done := uintptr(cols &^ 7)
		bitwise(op, native.Slice[uint8](dst+done, cols%8), native.Slice[uint8](a+done, cols%8), native.Slice[uint8](b+done, cols%8), 1)
	}
}

func bitwise[T uint8 | uint64](op devices.Op, dst, a, b []T, ones T) {
	switch a, b = a[:len(dst)], b[:len(dst)]; op {
	case devices.And:
		for i := range dst {
			dst[i] = a[i] & b[i]
		}
	case devices.Or:
		for i := range dst {
			dst[i] = a[i] | b[i]
		}
	case devices.Xor:
		for i := range dst {
			dst[i] = a[i] ^ b[i]
		}
	default:
		for i := range dst {
			dst[i] = a[i] ^ ones
		}
	}
}
