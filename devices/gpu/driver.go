// Package gpu is all of a GPU back end that CUDA and Metal share. It is not public
// API.
//
// A [Device] turns each call of devices.Device into kernel launches, and hands them
// to a [Driver], which knows only buffers, a compiler and one queue. The kernels are
// written once, in the C++ that both dialects accept: kernels/ has one file for
// each, and prelude/ what they have in common. Elementwise kernels take their
// expressions from devices.Ops. A chain of them gets a kernel that is generated for it.
// A kernel is compiled when it is first launched.
//
// No kernel uses atomics, so the order of every sum is fixed by the shapes, and a
// result repeats from run to run.
//
// A driver may also have its vendor's libraries for products and convolutions. The device
// compares each with its own kernels at first use, and keeps those as the fallback.
//
// Package host runs the same source and launches on the CPU, for tests.
package gpu

import "github.com/gradbook/gradbook/devices"

// Threads is the number of threads in each group of each launch.
const Threads = 256

// A Program is a driver's handle on a compiled kernel.
type Program uintptr

// A Driver queues work on one GPU, in order. Its methods are called one at a time,
// from any goroutine.
type Driver interface {
	// Alloc returns size bytes. When there is no room, the error wraps
	// devices.ErrOutOfMemory.
	Alloc(size int) (devices.Memory, error)
	// Free releases m once the work queued so far is done with it.
	Free(m devices.Memory)
	// Write queues a copy of src, which it does not retain.
	Write(dst devices.Memory, offset int, src []byte) error
	// Read waits for the queue, then fills dst.
	Read(dst []byte, src devices.Memory, offset int) error
	// Wait returns when the queue is empty.
	Wait() error
	// Compile compiles the source, and returns its kernel of that name.
	Compile(name, source string) (Program, error)
	// Launch queues groups of Threads threads. The kernel's parameters are the
	// buffers, then args as one struct. It retains neither slice. On Metal no buffer
	// comes twice, and a zero stands for one that the kernel will not touch.
	Launch(p Program, groups int, buffers []devices.Memory, args []byte) error
}

// A Multiplier is a Driver with a library for matrix products. Before a dtype's first product,
// the device checks it against its own kernel, and uses that if the two differ.
type Multiplier interface {
	// Gemm queues the products, or returns devices.ErrDeclined. After any other error but
	// devices.ErrOutOfMemory, the device warns the user and does not call it again.
	Gemm(g *Gemm) error
}

// A Chooser is a Multiplier that can decline by size, before operands are copied for it.
type Chooser interface {
	// Takes may be given m and n in either order.
	Takes(dtype devices.DType, m, n, k, batch int) bool
}

// A Gemm is a batch of products C = A B of float matrices, in the column-major terms
// of BLAS. C is M by N, and no size or leading dimension exceeds 2^31-1.
type Gemm struct {
	DType          devices.DType
	M, N, K, Batch int
	A, B, C        GemmMatrix
	Add            bool // whether the product is added to what C holds
	TF32           bool // whether Float32 inputs may be rounded to TF32
}

// A GemmMatrix is an operand of a Gemm. Its distances count elements.
type GemmMatrix struct {
	Mem        devices.Memory
	Offset     int
	Leading    int // from one stored column to the next
	Stride     int // from one matrix of the batch to the next
	Transposed bool
}
