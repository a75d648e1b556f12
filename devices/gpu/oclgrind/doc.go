// Package oclgrind runs the kernels of package gpu in Oclgrind, a simulator of OpenCL that
// reports data races, divergent barriers and stray accesses. It needs Linux, Oclgrind and the
// clang of the LLVM that Oclgrind was built with. It is for tests, and is not public API.
//
// A kernel's CUDA source is compiled as C++ for OpenCL, with opencl.h in place of
// prelude/cuda.h, and runs on the buffers and arguments that the planner gave it.
package oclgrind
