package gpu

import (
	"fmt"
	"slices"
	"strings"
)

// Narrow, put before a Metal source, makes its threads exchange values through shared memory.
// A kernel needs that where fewer than ExchangeWidth threads run at a time, as on Intel's GPUs.
const Narrow = "#define NARROW\n"

// ExchangeWidth is how many neighbouring threads the kernels exchange values among.
const ExchangeWidth = 32

// Metal's compiler takes it that no two arguments of a kernel are the same buffer, and may reorder
// their accesses. But a map or an Adam step works in place, and views share buffers. So a launch
// binds each buffer once, at its first place, and the arguments end in a table of those places.
// The kernel picks its pointers by the table, which shows the compiler that they may be equal.
const (
	metalBuffers = 32 // at least the 31 that Metal binds, and a multiple of 8
	bindingField = "  u8 boundAt[32];\n"
)

// bindOnce zeroes each of the launch's buffers that repeats another, and appends the table.
func (d *Device) bindOnce() {
	var boundAt [metalBuffers]byte
	for i, m := range d.buffers {
		first := slices.Index(d.buffers, m)
		if boundAt[i] = byte(first); first < i {
			d.buffers[i] = 0
		}
	}
	d.args = append(d.args, boundAt[:]...)
}

// metalSignature declares no argument const, since a later one may be written through it.
func metalSignature(name string, buffers []string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "[[max_total_threads_per_threadgroup(%d)]]\nkernel void %s(\n", Threads, name)
	for i := range buffers {
		fmt.Fprintf(&b, "    device u8 *bound%d [[buffer(%[1]d)]],\n", i)
	}
	fmt.Fprintf(&b, `    constant Args &p [[buffer(%d)]],
    uint threadIndex [[thread_position_in_threadgroup]],
    uint groupIndex [[threadgroup_position_in_grid]]) {
  const int tid = int(threadIndex);
  const i64 group = p.firstGroup + groupIndex;
  EXCHANGES;
`, len(buffers))
	for i, buffer := range buffers {
		element, _, _ := strings.Cut(buffer, "*")
		fmt.Fprintf(&b, "  device %s = reinterpret_cast<device %s*>(", buffer, element)
		for earlier := range i {
			fmt.Fprintf(&b, "p.boundAt[%d] == %d ? bound%[2]d : ", i, earlier)
		}
		fmt.Fprintf(&b, "bound%d);\n", i)
	}
	return b.String()
}
