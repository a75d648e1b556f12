package tensor

import (
	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/task"
)

// KeepAll is [Tensor.Keep] for every tensor and tape that the values lead to, through
// pointers, structs, slices, maps and closures. A compiled program calls it on what it stores
// beyond a [Scope], such as a layer. Cells do so by themselves.
func KeepAll(values ...any) {
	for _, v := range values {
		lifetime.Keep(task.Current(), v)
	}
}

// Sweep releases the tensors and tapes that can no longer be reached, as the end of a cell
// does. A long loop sweeps by itself, so a compiled program needs this only to measure [Memory].
func Sweep() { lifetime.Sweep() }
