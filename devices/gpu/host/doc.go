// Package host runs the kernels and launch plans of package gpu on the CPU, so that
// they can be tested without a GPU. It needs Linux and g++, and is not public API.
//
// The source of either dialect is compiled, unchanged, against a small header that
// stands for CUDA or Metal. The threads of a group are fibers, so barriers, shared
// memory and warp exchanges behave as they do on a GPU. This checks what kernels
// compute. It says nothing about a real compiler, driver or memory model, or speed.
package host
