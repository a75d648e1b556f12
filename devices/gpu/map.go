package gpu

import (
	"fmt"
	"math"
	"strings"

	"github.com/gradbook/gradbook/devices"
)

// Elementwise work on one narrow float dtype, which is where a model spends its time,
// has a kernel for each operation. All the rest shares one for each arithmetic type.
var (
	mapKernels    = newFamily[mapArgs]("map", narrowFloats...).with(defineMap, opNames()...)
	mapAnyKernels = newFamily[mapArgs]("map_any", arithmetic...).with(defineMapAny)
)

type mapArgs struct {
	loop                loop
	a, b, c             operand
	fours               int // whether a step of the loop is four elements
	op, dstType, ticket int
}

// An operand is an input of Map.
type operand struct {
	dtype   int // negative for a scalar
	bits    number
	repeats int // whether four neighbouring elements are the same one
}

func opNames() []string {
	names := make([]string, len(devices.Ops))
	for op := range devices.Ops {
		names[op] = devices.Ops[op].Name
	}
	return names
}

// ends returns the dtypes of the result and of the first operand in an operation's
// own kernel for a dtype.
func ends(op devices.Op, dtype devices.DType) (out, first devices.DType) {
	switch {
	case devices.Ops[op].Predicate:
		return devices.Bool, dtype
	case op == devices.Where:
		return dtype, devices.Bool
	}
	return dtype, dtype
}

func defineMap(k Kernel) string {
	info := &devices.Ops[k.op]
	out, first := ends(devices.Op(k.op), k.dtype)
	return fmt.Sprintf("typedef D_%v Out;\ntypedef D_%v First;\nenum { ARITY = %d };\nFN T apply(T a, T b, T c) { return T(%s); }\n",
		out, first, info.Arity, info.C)
}

func expression(op devices.Op, dtype devices.DType) string {
	if dtype.IsFloat() {
		return devices.Ops[op].C
	}
	return devices.Ops[op].CInt
}

func defineMapAny(k Kernel) string {
	var b strings.Builder
	b.WriteString("FN T apply(int op, T a, T b, T c) {\n  switch (op) {\n")
	for op := range devices.Op(devices.NumOps) {
		if c := expression(op, k.dtype); c != "" {
			fmt.Fprintf(&b, "  case %d: return T(%s); // %v\n", op, c, op)
		}
	}
	b.WriteString("  default: return a;\n  }\n}\n")
	return b.String()
}

// Map sets each element of dst to op(a, b, c).
func (d *Device) Map(op devices.Op, compute devices.DType, dst, a, b, c devices.View) (err error) {
	if expression(op, compute) == "" {
		return fmt.Errorf("%v is not defined on %v", op, compute)
	}
	defer d.begin(&dst, &a, &b, &c).end(&err)
	d.needs(compute)
	d.elementwise(op, compute.Arithmetic(), &dst, &a, &b, &c)
	return nil
}

// copy queues a copy of src to dst, with any conversion.
func (d *Device) copy(dst, src *devices.View) {
	d.elementwise(devices.Copy, dst.DType.Arithmetic(), dst, src, &devices.View{}, &devices.View{})
}

func (d *Device) elementwise(op devices.Op, compute devices.DType, dst, a, b, c *devices.View) {
	var l devices.Loop
	l.Elementwise(dst, a, b, c)
	args := mapArgs{a: operandOf(a, compute), b: operandOf(b, compute), c: operandOf(c, compute), op: int(op), dstType: int(dst.DType)}

	k := mapAnyKernels.of(compute)
	if dtype, ok := uniform(op, dst, a, b, c); ok && compute == devices.Float32 {
		k = Kernel{family: mapKernels, dtype: dtype, op: uint8(op)}
		args.fours = flag(byFours(&l, &args, [4]int{dst.Offset, a.Offset, b.Offset, c.Offset}))
	}
	args.loop = loopOf(&l, dst, a, b, c)
	if k.family == mapKernels {
		launch(d, k, groupsFor(args.loop.count), &args, dst.Mem, a.Mem, b.Mem, c.Mem)
		return
	}
	if devices.Ops[op].Divides && !compute.IsFloat() {
		args.ticket = d.faults.ticket("a division", noAxis)
	}
	launch(d, k, groupsFor(args.loop.count), &args, dst.Mem, a.Mem, b.Mem, c.Mem, d.faults.record)
}

func operandOf(v *devices.View, compute devices.DType) operand {
	switch {
	case v.Const && v.DType == devices.Int64:
		return operand{dtype: -1, bits: intNumber(int64(v.Bits), compute)}
	case v.Const || v.Absent():
		return operand{dtype: -1, bits: floatNumber(math.Float64frombits(v.Bits), compute)}
	}
	return operand{dtype: int(v.DType)}
}

// uniform reports the narrow float dtype, if any, whose kernel for op fits the views.
func uniform(op devices.Op, dst, a, b, c *devices.View) (devices.DType, bool) {
	if op == devices.Where && a.Const {
		return 0, false
	}
	fits := func(v *devices.View, dtype devices.DType) bool { return v.Mem == 0 || v.DType == dtype }
	for _, dtype := range narrowFloats {
		if out, first := ends(op, dtype); dst.DType == out && fits(a, first) && fits(b, dtype) && fits(c, dtype) {
			return dtype, true
		}
	}
	return 0, false
}

// byFours makes each step of l four elements, if every view can then move them in
// one aligned access, and reports whether it did.
func byFours(l *devices.Loop, args *mapArgs, offsets [4]int) bool {
	last := l.Rank - 1
	if last < 0 || l.Shape[last]%4 != 0 {
		return false
	}
	inner := &l.Strides[last]
	for view, stride := range inner {
		if stride == 0 && view > 0 {
			continue
		}
		if stride != 1 || offsets[view]%4 != 0 {
			return false
		}
		for axis := range last {
			if l.Strides[axis][view]%4 != 0 {
				return false
			}
		}
	}
	args.a.repeats, args.b.repeats, args.c.repeats = flag(inner[1] == 0), flag(inner[2] == 0), flag(inner[3] == 0)
	l.Shape[last] /= 4
	for view := range inner {
		inner[view] *= 4
	}
	return true
}
