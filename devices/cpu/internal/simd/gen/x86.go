package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// x86 is the machine for AVX2 and AVX-512. Go's assembler takes the operands in the
// reverse of Intel's order.
type x86 struct{ *target }

func newX86(t *target) machine { return x86{t} }

// evex reports whether the instructions of AVX-512 may be used, on vectors of any length.
func (x x86) evex() bool { return x.width == 64 }

func (x x86) names() [classes][]string {
	return [classes][]string{
		general: append([]string{"AX", "BX", "CX", "DX", "SI", "DI"}, numbered("R", 8, 15)...),
		vector:  numbered("", 0, x.registers-1), predicate: numbered("K", 1, 7),
	}
}

// A part is the first bytes of a vector.
type part struct {
	vec
	bytes int
}

// op writes an instruction. A string among the operands stands for itself.
func (x x86) op(mnemonic string, operands ...any) {
	var registers []*register
	for _, o := range operands {
		switch o := o.(type) {
		case *register:
			registers = append(registers, o)
		case part:
			registers = append(registers, o.vec)
		case place:
			registers = append(registers, o.base, o.index)
		}
	}
	x.emit(func() string {
		texts := make([]string, len(operands))
		for i, o := range operands {
			texts[i] = x.operand(o)
		}
		if (mnemonic == "VMOVAPS" || mnemonic == "MOVQ") && texts[0] == texts[1] {
			return ""
		}
		return strings.TrimSpace(mnemonic + " " + strings.Join(texts, ", "))
	}, registers...)
}

func (x x86) operand(o any) string {
	switch o := o.(type) {
	case int:
		return fmt.Sprint("$", o)
	case part:
		return map[int]string{32: "Y", 64: "Z"}[o.bytes] + map[bool]string{true: "X"}[o.bytes <= 16] + o.String()
	case *register:
		if o.class == vector {
			return x.operand(part{o, x.bytes})
		}
	case place:
		text := "(SP)"
		if o.base != nil {
			text = fmt.Sprintf("(%v)", o.base)
		}
		if o.offset != 0 {
			text = fmt.Sprint(o.offset, text)
		}
		if o.index != nil {
			text += fmt.Sprintf("(%v*%d)", o.index, o.scale)
		}
		return text
	}
	return fmt.Sprint(o)
}

// result writes an instruction whose last operand is a new vector.
func (x x86) result(mnemonic string, operands ...any) vec {
	v := x.vec()
	x.op(mnemonic, append(operands, v)...)
	return v
}

// float and integer end a mnemonic as the elements need.
func (x x86) float(stem string) string   { return stem + by(x, "S", "D") }
func (x x86) integer(stem string) string { return stem + by(x, "D", "Q") }

func (x x86) data(b []byte) string { return fmt.Sprintf("pool<>+%d(SB)", x.pooled(b)) }

func (x x86) enter() word {
	args := &register{}
	x.op("MOVQ", "args+0(FP)", args)
	return args
}

func (x x86) leave() {
	x.op("VZEROUPPER")
	x.op("RET")
}

func (x x86) scalarOp(op scalarOp, dst, src any) {
	if op == limit {
		bound := &register{}
		x.op("MOVQ", src, bound)
		x.op("CMPQ", dst, bound)
		x.op("CMOVQGT", bound, dst)
		return
	}
	x.op([...]string{move: "MOVQ", advance: "ADDQ", retreat: "SUBQ", multiply: "IMULQ", keepBits: "ANDQ"}[op], src, dst)
}

func (x x86) address(p place) word {
	r := &register{}
	x.op("LEAQ", p, r)
	return r
}

func (x x86) jump(l label) { x.branch("JMP", l) }

func (x x86) jumpIf(a any, r relation, b any, l label) {
	x.op("CMPQ", a, b)
	x.branch("J"+conditions[r], l)
}

func (x x86) countDown(left word, step int, r relation, l label) {
	x.op("SUBQ", step, left)
	x.branch("J"+conditions[r], l)
}

func (x x86) prefetch(p place, level int) { x.op(fmt.Sprint("PREFETCHT", level-1), p) }

func (x x86) splat(src any) vec {
	if x.size == 8 && x.bytes == 16 {
		return x.invariant(x.result("VMOVDDUP", src))
	}
	return x.invariant(x.result(x.float("VBROADCASTS"), src))
}

func (x x86) bits(b uint64) vec {
	if b == 0 {
		v := x.vec()
		x.op("VXORPS", v, v, v)
		return x.invariant(v)
	}
	return x.splat(x.data(x.elements(1, func(int) uint64 { return b })))
}

func (x x86) broadcast(p place) vec { return x.splat(p) }
func (x x86) factor(p place) vec    { return x.splat(p) }

func (x x86) firstLanes(n word) mask {
	r := &register{}
	if x.evex() {
		k := &register{class: predicate}
		x.op("MOVQ", -1, r)
		x.op("BZHIQ", n, r, r)
		x.op("KMOVW", r, k)
		return k
	}
	table := &register{}
	x.op("LEAQ", x.data(x.elements(2*x.lanes(), func(i int) uint64 { return math.MaxUint64 * uint64(1-i/x.lanes()) })), table)
	x.op("MOVQ", n, r)
	x.op("NEGQ", r)
	return x.load(at(table).plus(x.bytes).indexed(r, x.size), nil)
}

func (x x86) load(p place, k mask) vec {
	switch {
	case k == nil:
		return x.result("VMOVUPS", p)
	case x.evex():
		return x.result(x.float("VMOVUP")+".Z", p, k)
	}
	return x.result(x.float("VMASKMOVP"), p, k)
}

func (x x86) store(p place, v vec, k mask) {
	switch {
	case k == nil:
		x.op("VMOVUPS", v, p)
	case x.evex():
		x.op(x.float("VMOVUP"), v, k, p)
	default:
		x.op(x.float("VMASKMOVP"), v, k, p)
	}
}

func (x x86) stream(p place, v vec) { x.op("VMOVNTPS", v, p) }

var x86Moves = map[int]string{4: "VMOVSS", 8: "VMOVSD", 16: "VMOVUPS", 32: "VMOVUPS", 64: "VMOVUPS"}

func (x x86) loadBytes(p place, n int) vec {
	v := x.vec()
	x.op(x86Moves[n], p, part{v, n})
	return v
}

func (x x86) storeBytes(p place, v vec, n int) { x.op(x86Moves[n], part{v, n}, p) }

func (x x86) loadPieces(ps ...place) vec {
	return x.result("VINSERTF128", 1, ps[1], x.loadBytes(ps[0], 16))
}

func (x x86) loadSmall(p place, as small) vec {
	return x.result([...]string{unsignedByte: "VPMOVZXBD", signedByte: "VPMOVSXBD", unsignedShort: "VPMOVZXWD", half: "VCVTPH2PS"}[as], p)
}

func (x x86) storeSmall(p place, v vec, as small) {
	switch {
	case as == half:
		x.op("VCVTPS2PH", toNearest, v, p)
	case x.evex():
		x.op([...]string{unsignedByte: "VPMOVDB", unsignedShort: "VPMOVDW"}[as], v, p)
	default:
		packed, bytes := part{x.vec(), 16}, x.bytes/2
		x.op("VPACKUSDW", part{x.swap(v, x.bytes/2), 16}, part{v, 16}, packed)
		if as == unsignedByte {
			x.op("VPACKUSWB", packed, packed, packed)
			bytes /= 2
		}
		x.storeBytes(p, packed.vec, bytes)
	}
}

func (x x86) apply(op opcode, a, b vec) vec {
	switch op {
	case opSqrt:
		return x.result(x.float("VSQRTP"), a)
	case opFromInt:
		return x.result("VCVTDQ2PS", a)
	case opAtLeast, opAtMost: // these give their second operand if either is NaN
		a, b = b, a
	case opAddBits:
		return x.result(x.integer("VPADD"), b, a)
	case opSubBits:
		return x.result(x.integer("VPSUB"), b, a)
	case opMulLow:
		return x.result("VPMULUDQ", b, a)
	}
	return x.result(x.float([...]string{
		opAdd: "VADDP", opSub: "VSUBP", opMul: "VMULP", opDiv: "VDIVP", opAnd: "VANDP", opOr: "VORP", opXor: "VXORP",
		opAtLeast: "VMAXP", opAtMost: "VMINP", opZipFirst: "VUNPCKLP", opZipSecond: "VUNPCKHP",
	}[op]), b, a)
}

func (x x86) shiftLeft(a vec, n int) vec  { return x.result(x.integer("VPSLL"), n, a) }
func (x x86) shiftRight(a vec, n int) vec { return x.result(x.integer("VPSRL"), n, a) }
func (x x86) copyTo(dst, src vec)         { x.op("VMOVAPS", src, dst) }

func (x x86) accumulate(sum, a, b vec, subtract bool) {
	x.op(x.float(map[bool]string{false: "VFMADD231P", true: "VFNMADD231P"}[subtract]), b, a, sum)
}

// accumulatePairs encodes VDPBF16PS, which Go's assembler lacks.
func (x x86) accumulatePairs(sum, a, b vec) {
	x.emit(func() string {
		d, v, m := number(sum), number(a), number(b)
		prefix := 0x62 | (^d>>3&1<<7|^m>>3&3<<5|^d>>4&1<<4|2)<<8 | (^v&15<<3|6)<<16 | (0x40|^v>>4&1<<3)<<24
		return fmt.Sprintf("LONG $%#08x; WORD $%#04x // VDPBF16PS Z%d, Z%d, Z%d", prefix, 0x52|(0xc0|d&7<<3|m&7)<<8, m, v, d)
	}, sum, a, b)
}

// number returns the number of a vector register.
func number(v vec) uint32 {
	if v == nil {
		return 0
	}
	n, _ := strconv.Atoi(v.String()) // a vector's name is its number
	return uint32(n)
}

func (x x86) horner(p, v, c vec) vec {
	p.overwritten = true
	x.op(x.float("VFMADD213P"), c, v, p)
	return p
}

func (x x86) round(a vec, way int) vec {
	if x.evex() {
		return x.result(x.float("VRNDSCALEP"), 8|way, a)
	}
	return x.result(x.float("VROUNDP"), 8|way, a)
}

func (x x86) test(a vec, r relation, b vec) mask {
	return x.compare(x.float("VCMPP"), int(r), b, a)
}

func (x x86) testBits(a vec, r relation, b vec) mask {
	return x.compare(x.integer("VPCMP"+conditions[r]), b, a)
}

func (x x86) compare(mnemonic string, operands ...any) mask {
	k := x.result(mnemonic, operands...)
	if x.evex() {
		k.class = predicate
	}
	return k
}

func (x x86) choose(k mask, yes, no vec) vec {
	if x.evex() {
		return x.result(x.float("VBLENDMP"), yes, no, k)
	}
	return x.result(x.float("VBLENDVP"), k, yes, no)
}

func (x x86) only(k mask, a vec) vec {
	if x.evex() {
		return x.result(x.float("VMOVAP")+".Z", a, k)
	}
	return x.apply(opAnd, k, a)
}

func (x x86) swap(v vec, bytes int) vec {
	const halves, neighbours = 0x4e, 0xb1
	switch {
	case bytes == 4:
		return x.result("VPERMILPS", neighbours, v)
	case bytes == 8:
		return x.result("VPERMILPS", halves, v)
	case bytes == 32:
		return x.result("VSHUFF32X4", halves, v, v)
	case x.bytes == 64:
		return x.result("VSHUFF32X4", neighbours, v, v)
	}
	return x.result("VPERMPD", halves, v)
}

// pick returns elements of a and then b, by their numbers. It needs AVX-512.
func (x x86) pick(a, b vec, which func(i int) int) vec {
	v := x.result("VMOVUPS", x.data(x.elements(x.lanes(), func(i int) uint64 { return uint64(which(i)) })))
	x.op(x.float("VPERMI2P"), b, a, v)
	return v
}

func (x x86) zip(a, b vec) (first, second vec) {
	if n := x.lanes(); x.evex() {
		return x.pick(a, b, func(i int) int { return i%2*n + i/2 }), x.pick(a, b, func(i int) int { return i%2*n + (n+i)/2 })
	}
	first, second = x.apply(opZipFirst, a, b), x.apply(opZipSecond, a, b)
	if x.bytes == 16 {
		return first, second
	}
	return x.result("VPERM2F128", 0x20, second, first), x.result("VPERM2F128", 0x31, second, first)
}

func (x x86) evens(a, b vec) vec { return x.alternate(a, b, 0) }
func (x x86) odds(a, b vec) vec  { return x.alternate(a, b, 1) }

func (x x86) alternate(a, b vec, first int) vec {
	if x.evex() {
		return x.pick(a, b, func(i int) int { return 2*i + first })
	}
	// The shuffle works within 16 bytes, and leaves pieces of a and b in turn.
	v := x.result(x.float("VSHUFP"), by(x, 0x88+0x55*first, 0xf*first), b, a)
	if x.bytes == 16 {
		return v
	}
	return x.result("VPERMPD", 0xd8, v)
}

func (x x86) widen(v vec) (first, second vec) {
	return x.result("VCVTPS2PD", part{v, x.bytes / 2}), x.result("VCVTPS2PD", part{x.swap(v, x.bytes/2), x.bytes / 2})
}

func (x x86) narrow(first, second vec) vec {
	convert := func(v vec) part {
		narrowed := part{x.vec(), x.bytes / 2}
		x.op("VCVTPD2PS"+map[int]string{16: "X", 32: "Y"}[x.bytes], v, narrowed)
		return narrowed
	}
	low, high := convert(first), convert(second)
	switch {
	case x.bytes == 16:
		return x.result("VMOVLHPS", high, low)
	case x.evex():
		return x.result(map[int]string{32: "VINSERTF32X4", 64: "VINSERTF64X4"}[x.bytes], 1, high, low.vec)
	}
	return x.result("VINSERTF128", 1, high, low.vec)
}
