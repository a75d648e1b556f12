package simd

// A Path is an instruction set that kernels are written for.
type Path struct {
	Name string
	// Unproven marks a path that should pass Check on each machine before it is used.
	Unproven bool
	install  func(*Set)
}

// Paths returns the paths that this processor can run, fastest first. The last is
// "portable".
func Paths() []Path { return append(vectorPaths(), Path{Name: "portable", install: func(*Set) {}}) }

// Kernels returns the path's kernels.
func (p Path) Kernels() *Set {
	s := Portable()
	s.Name = p.Name
	p.install(s)
	return s
}
