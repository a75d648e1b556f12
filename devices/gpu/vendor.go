package gpu

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/task"
)

// withoutVariable lists the vendors' libraries that the user has turned off.
const withoutVariable = "GRADBOOK_WITHOUT"

// A Library is a GPU vendor's code for work that the device's own kernels can do too.
type Library struct {
	Name   string // such as cuBLAS
	Job    string // such as matrix products
	Unused error  // why the work is done without it, or nil
	Failed bool   // whether that is because it went wrong
}

// The places of Device.libraries.
const (
	forProducts = iota
	forConvolutions
	forAttention // by kernels of our own, for the tensor cores
)

// knownLibraries lists those of each dialect.
var knownLibraries = [...][]Library{
	CUDA: {
		forProducts: {Name: "cuBLAS", Job: "matrix products"}, forConvolutions: {Name: "cuDNN", Job: "convolutions"},
		forAttention: {Name: "MMA", Job: "attention layers in 16 bits"},
	},
	Metal: {forProducts: {Name: "MPS", Job: "matrix products"}},
}

// A Loader is a Driver that finds its libraries at run time.
type Loader interface {
	// Load makes the named library ready, or says why it cannot be used.
	Load(name string) error
}

// openLibraries finds which of the dialect's libraries the driver has and the user allows.
func (d *Device) openLibraries() error {
	off := map[string]bool{}
	for name := range strings.FieldsFuncSeq(os.Getenv(withoutVariable), func(r rune) bool { return r == ',' || r == ' ' }) {
		switch name := strings.ToLower(name); name {
		case "cublas", "cudnn", "mma", "mps":
			off[name] = true
		default:
			return fmt.Errorf("%s names %q: the libraries are cuBLAS, cuDNN, MMA and MPS", withoutVariable, name)
		}
	}
	var has [2]bool
	d.multiplier, has[forProducts] = d.driver.(Multiplier)
	d.convolutions = convolutions{plans: map[Convolution]ConvPlan{}, verdicts: map[Convolution]verdict{}}
	d.convolutions.library, has[forConvolutions] = d.driver.(Convolver)
	for i, l := range knownLibraries[d.dialect] {
		switch loader, loads := d.driver.(Loader); {
		case off[strings.ToLower(l.Name)]:
			l.Unused = errors.New(withoutVariable + " turns it off")
		case i == forAttention:
			if cores, ok := d.driver.(TensorCorer); !ok || !cores.HasTensorCores() {
				l.Unused = errors.New("its tensor cores need compute capability 8.0")
			}
		case !has[i]:
			l.Unused = errors.New("it was not found")
		case loads:
			l.Unused = loader.Load(l.Name)
		}
		d.libraries = append(d.libraries, l)
	}
	return nil
}

// Libraries tells which of the vendor's libraries are in use.
func (d *Device) Libraries() []Library {
	d.mu.Lock()
	defer d.mu.Unlock()
	return append([]Library(nil), d.libraries...)
}

// uses reports whether a library may be given work.
func (d *Device) uses(library int) bool {
	return d.err == nil && library < len(d.libraries) && d.libraries[library].Unused == nil
}

// A verdict is the outcome of the check of one kind of work for a library.
type verdict uint8

const (
	unchecked verdict = iota
	trusted
	unsupported // the library declined all of the check
)

// trusts reports whether a library may do a kind of work. The first time, it runs check, which
// compares the library with the device's own kernels, and so waits for the GPU.
func (d *Device) trusts(library int, v *verdict, check func(*probe)) bool {
	if *v == unchecked && d.uses(library) {
		*v = d.examine(library, check)
	}
	return *v == trusted && d.uses(library)
}

func (d *Device) examine(library int, check func(*probe)) verdict {
	p := newProbe(d)
	check(p)
	p.free()
	switch {
	case errors.Is(d.err, devices.ErrOutOfMemory): // the operation itself may still fit
		d.err = nil
		return unchecked
	case d.err != nil || !d.did(library, p.fault):
		return unchecked
	case p.compared == 0:
		return unsupported
	}
	return trusted
}

// did takes the result of a call of a library, and reports whether that did the work. If not,
// the caller does it in another way. A library that fails is not used again.
func (d *Device) did(library int, err error) bool {
	if err == nil || errors.Is(err, devices.ErrDeclined) || errors.Is(err, devices.ErrOutOfMemory) {
		return err == nil
	}
	// Every call fails after a fault of earlier work, which is not the library's.
	if d.err = d.driver.Wait(); d.err == nil {
		l := &d.libraries[library]
		l.Unused, l.Failed = err, true
		task.Warn(fmt.Sprintf("%s: %s no longer use %s, and may be slower: %v; run `gradbook doctor`", d.info.Name, l.Job, l.Name, err))
	}
	return false
}

// tf32 reports whether work in a dtype may round its inputs to TF32. It reads the switch each
// time, so that %env can change it.
func (d *Device) tf32(dtype devices.DType) bool {
	if dtype != devices.Float32 || d.dialect != CUDA {
		return false
	}
	switch value := os.Getenv("GRADBOOK_TF32"); value {
	case "1", "true":
		return true
	case "", "0", "false":
	default:
		d.err = fmt.Errorf("GRADBOOK_TF32 is %q: set it to 1 or 0", value)
	}
	return false
}
