package gpu

import (
	"embed"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/gradbook/gradbook/devices"
)

// A Dialect is a language that kernels are written out in.
type Dialect uint8

// The dialects.
const (
	CUDA Dialect = iota
	Metal
)

func (d Dialect) String() string { return [...]string{"cuda", "metal"}[d] }

//go:embed prelude kernels
var files embed.FS

func file(path string) string {
	text, err := files.ReadFile(path)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Prelude returns the text that must precede any kernel's source.
func Prelude(d Dialect) string { return preludes()[d] }

var preludes = sync.OnceValue(func() [2]string {
	var b strings.Builder
	fmt.Fprintf(&b, "\nenum { THREADS = %d, TILE = %d, SLAB = %d };\n", Threads, tile, slab)
	for dtype := range devices.DType(devices.NumDTypes) {
		fmt.Fprintf(&b, "enum { TYPE_%v = %d };\n", dtype, dtype)
	}
	for op := range devices.ArgMin + 1 {
		fmt.Fprintf(&b, "enum { REDUCE_%v = %d };\n", op, op)
	}
	for _, t := range sharedTypes {
		fmt.Fprintf(&b, "struct %s {\n%s};\n", cType(t), cFields(t))
	}
	common := b.String() + file("prelude/types.h") + file("prelude/walks.h") + file("prelude/groups.h")
	return [2]string{CUDA: file("prelude/cuda.h") + common, Metal: file("prelude/metal.h") + common}
})

func cType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Int:
		return "i64"
	case reflect.Int32:
		return "i32"
	case reflect.Uint64:
		return "u64"
	case reflect.Uint32:
		return "u32"
	case reflect.Struct:
		return strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	}
	panic(fmt.Sprintf("gpu: a kernel cannot take a %v", t))
}

func cFields(t reflect.Type) string {
	var b strings.Builder
	for field := range t.Fields() {
		if field.Anonymous {
			b.WriteString(cFields(field.Type))
			continue
		}
		elem, bounds := field.Type, ""
		for ; elem.Kind() == reflect.Array; elem = elem.Elem() {
			bounds += fmt.Sprintf("[%d]", elem.Len())
		}
		fmt.Fprintf(&b, "  %s %s%s;\n", cType(elem), field.Name, bounds)
	}
	return b.String()
}

// A family is one file of kernels/, which is compiled once for each of its dtypes.
//
// The file sees the dtype's struct as D, with its S, T and U, and the struct of its
// arithmetic type as A. In it, "KERNEL(buffers) {" opens the kernel, which sees its
// arguments as p, its group's number as group, its thread's number in the group as
// tid, and that among all groups as item.
type family struct {
	name    string
	file    string // of kernels/, which is the name unless the family is generated
	recipes bool   // whether each kernel is generated for a chain
	args    reflect.Type
	dtypes  []devices.DType
	ops     []string              // if the family has a kernel for each operation, their names
	define  func(k Kernel) string // writes what else the file needs; may be nil

	onlyCUDA bool
	greedy   func(k Kernel) bool // whether a group needs all of a multiprocessor's registers; may be nil
}

var families []*family

func newFamily[A any](name string, dtypes ...devices.DType) *family {
	f := &family{name: name, file: name, args: reflect.TypeFor[A](), dtypes: dtypes}
	families = append(families, f)
	return f
}

func (f *family) with(define func(k Kernel) string, ops ...string) *family {
	f.define, f.ops = define, ops
	return f
}

// including returns a definition that is a file, which only some families need.
func including(path string) func(Kernel) string { return func(Kernel) string { return file(path) } }

// generated makes each kernel of f from a file and a recipe. In the file, "SOURCE(i)" is then
// element i of the chain's result. Other families read that from their buffer src.
func (f *family) generated(file string) *family {
	f.file, f.recipes = file, true
	return f
}

func (f *family) of(dtype devices.DType) Kernel { return Kernel{family: f, dtype: dtype} }

// The sets of dtypes that families are compiled for.
var (
	narrowFloats = []devices.DType{devices.Float16, devices.BFloat16, devices.Float32}
	floats       = []devices.DType{devices.Float16, devices.BFloat16, devices.Float32, devices.Float64}
	arithmetic   = []devices.DType{devices.Bool, devices.Uint8, devices.Int32, devices.Int64, devices.Float32, devices.Float64}
	numbers      = append([]devices.DType{devices.Uint8, devices.Int32, devices.Int64}, floats...)
	allTypes     = append([]devices.DType{devices.Bool}, numbers...)
)

// A Kernel is one unit of compilation.
type Kernel struct {
	family *family
	dtype  devices.DType
	op     uint8
	recipe string
}

// Kernels returns every kernel that a device of the dialect can launch, with a sample of those
// that it generates.
func Kernels(d Dialect) []Kernel {
	var all []Kernel
	for _, f := range families {
		for _, dtype := range f.dtypes {
			if (dtype == devices.Float64 || f.onlyCUDA) && d == Metal {
				continue
			}
			for op := range max(len(f.ops), 1) {
				k := Kernel{family: f, dtype: dtype, op: uint8(op)}
				if f.recipes {
					k.recipe = sampleRecipe(dtype)
				}
				all = append(all, k)
			}
		}
	}
	return all
}

// Name returns the name of the kernel's function, which no other kernel has.
func (k Kernel) Name() string {
	if k.family.ops != nil {
		return fmt.Sprintf("%s_%s_%v", k.family.name, k.family.ops[k.op], k.dtype)
	}
	if k.recipe != "" {
		return fmt.Sprintf("%s_%v%s", k.family.name, k.dtype, recipeName(k.recipe))
	}
	return fmt.Sprintf("%s_%v", k.family.name, k.dtype)
}

var (
	opening = regexp.MustCompile(`(?m)^KERNEL\((.*)\) \{$`)
	reading = regexp.MustCompile(`\bSOURCE\((\w+)\)`)
)

// Source returns the kernel's text, less the prelude. The texts of several kernels
// can share a translation unit if each has a namespace of its own.
func (k Kernel) Source(d Dialect) string {
	var b strings.Builder
	fmt.Fprintf(&b, "typedef D_%v D;\ntypedef D_%v A;\nenum { DTYPE = TYPE_%[1]v };\n", k.dtype, k.dtype.Arithmetic())
	b.WriteString("typedef D::S S;\ntypedef D::T T;\ntypedef D::U U;\n")
	fmt.Fprintf(&b, "struct Args {\n  i64 firstGroup;\n%s%s};\n", cFields(k.family.args), [...]string{Metal: bindingField}[d])
	if k.family.define != nil {
		b.WriteString(k.family.define(k))
	}

	b.WriteString(k.recipe)

	text := file("kernels/" + k.family.file + ".h")
	if k.recipe == "" {
		text = reading.ReplaceAllString(text, "fetch<D>(src, $1, srcType)")
	} else {
		text = reading.ReplaceAllString(text, "chained(p.chain, ${1}"+inputs("")+")")
		text = opening.ReplaceAllString(text, "KERNEL(${1}"+inputs("const u8 *")+") {")
	}
	at := opening.FindStringSubmatchIndex(text)
	buffers, body := expandSlots(text[at[2]:at[3]], text[at[1]:], d)
	b.WriteString(text[:at[0]])
	b.WriteString(k.signature(buffers, d))
	b.WriteString("  const i64 item = group * THREADS + tid;")
	b.WriteString(body)
	return b.String()
}

// expandSlots splits a kernel's list of buffers. Those after a semicolon are repeated
// for each slot, and "SELECT(slot);" in the body gives one slot's the plain names.
func expandSlots(list, body string, d Dialect) (buffers []string, expanded string) {
	fixed, repeated, ok := strings.Cut(list, "; ")
	buffers = strings.Split(fixed, ", ")
	if !ok {
		return buffers, body
	}
	var selection strings.Builder
	for slot := range slots(d) {
		for buffer := range strings.SplitSeq(repeated, ", ") {
			numbered := fmt.Sprint(buffer, slot)
			buffers = append(buffers, numbered)
			if _, name, _ := strings.Cut(buffer, "*"); slot == 0 {
				fmt.Fprintf(&selection, "DEVICE %s = %s0;\n  ", buffer, name)
			} else {
				fmt.Fprintf(&selection, "if (slot == %d) %s = %[2]s%[1]d;\n  ", slot, name)
			}
		}
	}
	return buffers, strings.Replace(body, "SELECT(slot);", selection.String(), 1)
}

func (k Kernel) signature(buffers []string, d Dialect) string {
	name := k.Name()
	if d == CUDA {
		// Room for two groups on a multiprocessor lets one compute while the other loads.
		groups := 2 - flag(k.family.greedy != nil && k.family.greedy(k))
		return fmt.Sprintf(`extern "C" __global__ void __launch_bounds__(%d, %d) %s(%s, const Args p) {
  const int tid = int(threadIdx.x);
  const i64 group = p.firstGroup + blockIdx.x;
`, Threads, groups, name, strings.Join(buffers, ", "))
	}
	return metalSignature(name, buffers)
}
