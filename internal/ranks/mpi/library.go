//go:build (linux || darwin) && (amd64 || arm64)

package mpi

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/gradbook/gradbook/internal/ranks"
)

// An abi holds the constants of mpi.h. A handle is an int in MPICH and an address in Open MPI,
// and either is passed in a register.
type abi struct {
	world, errorsReturn, byte, sum, max uintptr
	numbers                             [3]uintptr // by ranks.Number
	inPlace, anySource                  uintptr
}

var mpichABI = abi{
	world: 0x44000000, errorsReturn: 0x54000001, byte: 0x4c00010d, sum: 0x58000003, max: 0x58000001,
	numbers: [...]uintptr{ranks.Float32: 0x4c00040a, ranks.Float64: 0x4c00080b, ranks.Int64: 0x4c00083a},
	inPlace: ^uintptr(0), anySource: ^uintptr(1),
}

func openMPIABI(symbol func(string) uintptr) abi {
	of := func(name string) uintptr { return symbol("ompi_mpi_" + name) }
	return abi{
		world: of("comm_world"), errorsReturn: of("errors_return"), byte: of("byte"), sum: of("op_sum"), max: of("op_max"),
		numbers: [...]uintptr{ranks.Float32: of("float"), ranks.Float64: of("double"), ranks.Int64: of("int64_t")},
		inPlace: 1, anySource: ^uintptr(0),
	}
}

var functions = []string{
	"Get_library_version", "Init_thread", "Finalize", "Comm_rank", "Comm_size", "Comm_set_errhandler", "Error_string",
	"Iallreduce", "Iallgather", "Ibcast", "Test", "Isend", "Request_free", "Iprobe", "Recv",
}

type library struct {
	abi
	path      string
	functions map[string]uintptr
	err       error // the first
}

// find loads the first library that it can.
func find(l ranks.Launch) (*library, error) {
	var reasons []string
	for _, path := range candidates(l) {
		lib, err := load(path)
		if err == nil {
			return lib, nil
		}
		reasons = append(reasons, err.Error())
	}
	return nil, errors.New("there is no usable MPI library:\n  " + strings.Join(reasons, "\n  "))
}

func load(path string) (*library, error) {
	defer keepSignals()()
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL) // Open MPI's plug-ins need its symbols
	if err != nil {
		return nil, err
	}
	symbol := func(name string) uintptr {
		address, _ := purego.Dlsym(handle, name) // 0 tells as much
		return address
	}
	lib := &library{abi: mpichABI, path: path, functions: map[string]uintptr{}}
	for _, name := range functions {
		if lib.functions[name] = symbol("MPI_" + name); lib.functions[name] == 0 {
			return nil, fmt.Errorf("%s has no MPI_%s, so it is no library of MPI 3 or later", path, name)
		}
	}
	if symbol("ompi_mpi_comm_world") != 0 {
		lib.abi = openMPIABI(symbol)
	} else if f := symbol("MPI_Abi_get_version"); f != 0 {
		var major, minor int32
		if purego.SyscallN(f, uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor))); major > 0 {
			return nil, fmt.Errorf("%s has the standard ABI of MPI 5; use the libmpi beside it", path)
		}
	}
	return lib, nil
}

// keepSignals returns a function that restores the handlers of signals. MPI's own libraries put in
// handlers that print a backtrace, which would turn a cell's nil pointer into a crash.
func keepSignals() (restore func()) {
	sigaction, err := purego.Dlsym(purego.RTLD_DEFAULT, "sigaction")
	if err != nil {
		return func() {}
	}
	signals := []syscall.Signal{
		syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGABRT, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP,
	}
	saved := make([][32]uint64, len(signals)) // larger than any struct sigaction
	for i, s := range signals {
		purego.SyscallN(sigaction, uintptr(s), 0, uintptr(unsafe.Pointer(&saved[i])))
	}
	return func() {
		for i, s := range signals {
			purego.SyscallN(sigaction, uintptr(s), uintptr(unsafe.Pointer(&saved[i])), 0)
		}
	}
}

// call makes a call of MPI, unless one has failed.
//
//go:uintptrescapes
func (lib *library) call(name string, args ...uintptr) {
	if lib.err != nil {
		return
	}
	if code, _, _ := purego.SyscallN(lib.functions[name], args...); int32(code) != 0 {
		var t text
		purego.SyscallN(lib.functions["Error_string"], code, uintptr(unsafe.Pointer(&t.bytes)), uintptr(unsafe.Pointer(&t.length)))
		lib.err = fmt.Errorf("MPI_%s: %v", name, &t)
	}
}

// A text receives a string of MPI's, of which MPICH's version is the longest.
type text struct {
	bytes  [8192]byte
	length int32
}

func (t *text) String() string {
	s, _, _ := bytes.Cut(t.bytes[:], []byte{0})
	return string(s)
}

// Describe names the library that a launcher on PATH would be used with.
func Describe() (string, error) {
	lib, err := find(ranks.Launched())
	if err != nil {
		return "", err
	}
	var t text
	lib.call("Get_library_version", uintptr(unsafe.Pointer(&t.bytes)), uintptr(unsafe.Pointer(&t.length)))
	version := t.String()
	if end := strings.IndexAny(version, ",\n"); end >= 0 {
		version = version[:end]
	}
	return strings.Join(strings.Fields(version), " ") + ": " + lib.path, nil
}
