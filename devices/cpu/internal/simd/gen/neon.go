package main

import (
	"fmt"
	"slices"
)

// neon is the machine for arm64. Go's assembler lacks most of its vector arithmetic, so
// those instructions are written as words. R16 and R17 hold what one instruction needs
// on its way, and R26 the address of the constants.
type neon struct{ *target }

func newNEON(t *target) machine { return neon{t} }

func (neon) names() [classes][]string {
	return [classes][]string{general: slices.Concat(numbered("R", 0, 15), numbered("R", 19, 25)), vector: numbered("", 0, 31)}
}

// op writes an instruction that Go's assembler knows.
func (n neon) op(format string, operands ...any) {
	var registers []*register
	for _, o := range operands {
		if r, ok := o.(*register); ok {
			registers = append(registers, r)
		}
	}
	n.emit(func() string { return fmt.Sprintf(format, operands...) }, registers...)
}

// An encoding is a vector instruction, less its registers.
type encoding struct {
	name string
	bits uint32
}

// sized returns the form of an instruction for the target's elements.
func (n neon) sized(name string, bits uint32) encoding {
	return encoding{name + by(n, ".4S", ".2D"), bits | by[uint32](n, 0, 1<<22)}
}

func (n neon) encode(e encoding, dst, a, b vec) vec {
	n.emit(func() string {
		text := fmt.Sprintf("WORD $%#08x // %s V%v, V%v", e.bits|number(b)<<16|number(a)<<5|number(dst), e.name, dst, a)
		if b != nil {
			text += fmt.Sprint(", V", b)
		}
		return text
	}, dst, a, b)
	return dst
}

func (n neon) result(e encoding, a, b vec) vec { return n.encode(e, n.vec(), a, b) }

func (n neon) enter() word {
	args := &register{}
	n.op("MOVD args+0(FP), %v", args)
	n.op("MOVD $pool<>(SB), R26")
	return args
}

func (n neon) leave() { n.op("RET") }

// reach returns a base and an offset for a place.
func (n neon) reach(p place) (base any, offset int) {
	switch {
	case p.base == nil:
		return "RSP", p.offset + 8
	case p.index == nil:
		return p.base, p.offset
	}
	n.op("ADD %v<<%d, %v, R17", p.index, slices.Index([]int{1, 2, 4, 8}, p.scale), p.base)
	return "R17", p.offset
}

// transfer writes a load or a store. In the format, the operand v is first and the address second.
func (n neon) transfer(format string, v any, p place) {
	base, offset := n.reach(p)
	n.op(fmt.Sprintf(format, "%[1]v", "%[2]d(%[3]v)"), v, offset, base)
}

// value returns a register that holds src: the spare one, unless src is a register.
func (n neon) value(src any, spare string) any {
	switch src := src.(type) {
	case int:
		n.op("MOVD $%d, %s", src, spare)
	case place:
		n.transfer("MOVD %[2]s, %[1]s", spare, src)
	default:
		return src
	}
	return spare
}

func (n neon) scalarOp(op scalarOp, dst, src any) {
	if p, stored := dst.(place); stored {
		r := &register{}
		if op != move {
			n.scalarOp(move, r, p)
		}
		n.scalarOp(op, r, src)
		n.transfer("MOVD %s, %s", r, p)
		return
	}
	mnemonic := [...]string{move: "MOVD", advance: "ADD", retreat: "SUB", multiply: "MUL", keepBits: "AND", limit: "CMP"}[op]
	if p, loaded := src.(place); loaded && op == move {
		n.transfer("MOVD %[2]s, %[1]s", dst, p)
	} else if c, constant := src.(int); constant && op <= retreat {
		n.op("%s $%d, %v", mnemonic, c, dst)
	} else {
		src = n.value(src, "R16")
		n.op("%s %v, %v", mnemonic, src, dst)
	}
	if op == limit {
		n.op("CSEL GT, %v, %v, %[2]v", src, dst)
	}
}

func (n neon) address(p place) word {
	r := &register{}
	base, offset := n.reach(p)
	n.op("ADD $%d, %v, %v", offset, base, r)
	return r
}

func (n neon) jump(l label) { n.branch("B", l) }

func (n neon) jumpIf(a any, r relation, b any, l label) {
	a = n.value(a, "R16")
	if c, constant := b.(int); constant {
		n.op("CMP $%d, %v", c, a)
	} else {
		n.op("CMP %v, %v", n.value(b, "R17"), a)
	}
	n.branch("B"+conditions[r], l)
}

func (n neon) countDown(left word, step int, r relation, l label) {
	n.op("SUBS $%d, %v", step, left)
	n.branch("B"+conditions[r], l)
}

// prefetch leaves it to the hardware.
func (neon) prefetch(place, int) {}

func (n neon) data(b []byte) vec {
	v := n.vec()
	n.op("FMOVQ %d(R26), F%v", n.pooled(b), v)
	return n.invariant(v)
}

func (n neon) bits(b uint64) vec {
	if b == 0 {
		v := n.vec()
		n.op("VMOVI $0, V%v.B16", v)
		return n.invariant(v)
	}
	return n.data(n.elements(n.lanes(), func(int) uint64 { return b }))
}

func (n neon) shape() string { return by(n, "S4", "D2") }

func (n neon) broadcast(p place) vec {
	v := n.vec()
	n.op("VLD1R (%v), [V%v.%s]", n.address(p), v, n.shape())
	return v
}

func (n neon) factor(p place) (v vec) {
	if p.index != nil && p.scale == 1 && p.offset == 0 {
		v = n.vec()
		n.op("%s (%v)(%v), F%v", neonMoves[n.size], p.base, p.index, v)
	} else {
		v = n.loadBytes(p, n.size)
	}
	v.scalar = true
	return v
}

func (n neon) firstLanes(count word) mask {
	counts, kept := n.vec(), &register{}
	n.scalarOp(move, kept, count)
	n.op("VDUP %v, V%v.%s", count, counts, n.shape())
	k := n.result(n.sized("CMGT", 0x4ea03400), counts, n.data(n.elements(n.lanes(), func(i int) uint64 { return uint64(i) })))
	k.count = kept
	return k
}

// eachLane moves the first lanes of a mask one by one, with R17 pointing at each in turn.
func (n neon) eachLane(p place, k mask, move func(lane int)) {
	done := n.newLabel("moved")
	base, offset := n.reach(p)
	n.op("ADD $%d, %v, R17", offset, base)
	for lane := range n.lanes() {
		if lane > 0 {
			n.jumpIf(k.count, le, lane, done)
		}
		move(lane)
	}
	n.here(done)
}

func (n neon) load(p place, k mask) vec {
	if k == nil {
		return n.loadBytes(p, 16)
	}
	v := n.bits(0)
	n.eachLane(p, k, func(lane int) { n.op("VLD1.P %d(R17), V%v.%s[%d]", n.size, v, by(n, "S", "D"), lane) })
	return v
}

func (n neon) store(p place, v vec, k mask) {
	if k == nil {
		n.storeBytes(p, v, 16)
		return
	}
	n.eachLane(p, k, func(lane int) { n.op("VST1.P V%v.%s[%d], %d(R17)", v, by(n, "S", "D"), lane, n.size) })
}

func (n neon) stream(p place, v vec) { n.storeBytes(p, v, 16) }

var neonMoves = map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}

func (n neon) loadBytes(p place, bytes int) vec {
	v := n.vec()
	n.transfer(neonMoves[bytes]+" %[2]s, F%[1]s", v, p)
	return v
}

func (n neon) storeBytes(p place, v vec, bytes int) { n.transfer(neonMoves[bytes]+" F%s, %s", v, p) }
func (n neon) loadPieces(ps ...place) vec           { return n.loadBytes(ps[0], 16) }

func (n neon) loadSmall(p place, as small) vec {
	switch as {
	case half:
		return n.result(encoding{"FCVTL.4S", 0x0e217800}, n.loadBytes(p, 8), nil)
	case unsignedShort:
		return n.result(encoding{"UXTL.4S", 0x2f10a400}, n.loadBytes(p, 8), nil)
	case signedByte:
		return n.result(encoding{"SXTL.4S", 0x0f10a400}, n.result(encoding{"SXTL.8H", 0x0f08a400}, n.loadBytes(p, 4), nil), nil)
	}
	return n.result(encoding{"UXTL.4S", 0x2f10a400}, n.result(encoding{"UXTL.8H", 0x2f08a400}, n.loadBytes(p, 4), nil), nil)
}

func (n neon) storeSmall(p place, v vec, as small) {
	if as == half {
		n.storeBytes(p, n.result(encoding{"FCVTN.4H", 0x0e216800}, v, nil), 8)
	} else if v = n.result(encoding{"XTN.4H", 0x0e612800}, v, nil); as == unsignedShort {
		n.storeBytes(p, v, 8)
	} else {
		n.storeBytes(p, n.result(encoding{"XTN.8B", 0x0e212800}, v, nil), 4)
	}
}

var neonOps = [...]encoding{
	opAdd: {"FADD", 0x4e20d400}, opSub: {"FSUB", 0x4ea0d400}, opMul: {"FMUL", 0x6e20dc00}, opDiv: {"FDIV", 0x6e20fc00},
	opSqrt: {"FSQRT", 0x6ea1f800}, opAnd: {"AND", 0x4e201c00}, opOr: {"ORR", 0x4ea01c00}, opXor: {"EOR", 0x6e201c00},
	opAtLeast: {"FMAX", 0x4e20f400}, opAtMost: {"FMIN", 0x4ea0f400}, opAddBits: {"ADD", 0x4ea08400}, opSubBits: {"SUB", 0x6ea08400},
	opMulLow: {"UMULL.2D", 0x2ea0c000}, opFromInt: {"SCVTF", 0x4e21d800}, opZipFirst: {"ZIP1", 0x4e803800}, opZipSecond: {"ZIP2", 0x4e807800},
}

func (n neon) apply(op opcode, a, b vec) vec {
	switch op {
	case opAnd, opOr, opXor:
		return n.result(neonOps[op], a, b)
	case opMulLow:
		low := encoding{"XTN.2S", 0x0ea12800}
		return n.result(neonOps[op], n.result(low, a, nil), n.result(low, b, nil))
	}
	return n.result(n.sized(neonOps[op].name, neonOps[op].bits), a, b)
}

func (n neon) shiftLeft(a vec, by int) vec {
	return n.result(encoding{fmt.Sprint("SHL #", by), 0x4f005400 | uint32(8*n.size+by)<<16}, a, nil)
}

func (n neon) shiftRight(a vec, by int) vec {
	return n.result(encoding{fmt.Sprint("USHR #", by), 0x6f000400 | uint32(16*n.size-by)<<16}, a, nil)
}

func (n neon) copyTo(dst, src vec) {
	n.emit(func() string {
		if dst.String() == src.String() {
			return ""
		}
		return fmt.Sprintf("VMOV V%v.B16, V%v.B16", src, dst)
	}, dst, src)
}

func (n neon) accumulate(sum, a, b vec, subtract bool) {
	switch {
	case subtract:
		n.encode(n.sized("FMLS", 0x4ea0cc00), sum, a, b)
	case a.scalar:
		n.encode(n.sized("FMLA[0]", 0x4f801000), sum, b, a)
	default:
		n.encode(n.sized("FMLA", 0x4e20cc00), sum, a, b)
	}
}

func (neon) accumulatePairs(_, _, _ vec) { panic("not every arm64 processor has bfloat16 products") }

func (n neon) horner(p, x, c vec) vec {
	c.overwritten = true
	n.accumulate(c, p, x, false)
	return c
}

func (n neon) round(a vec, way int) vec {
	e := [...]encoding{{"FRINTN", 0x4e218800}, {"FRINTM", 0x4e219800}, {"FRINTP", 0x4ea18800}, {"FRINTZ", 0x4ea19800}}[way]
	return n.result(n.sized(e.name, e.bits), a, nil)
}

func (n neon) test(a vec, r relation, b vec) mask {
	not := func(k mask) mask { return n.result(encoding{"NOT", 0x6e205800}, k, nil) }
	switch r {
	case eq:
		return n.result(n.sized("FCMEQ", 0x4e20e400), a, b)
	case ge:
		return n.result(n.sized("FCMGE", 0x6e20e400), a, b)
	case gt:
		return n.result(n.sized("FCMGT", 0x6ea0e400), a, b)
	case le:
		return n.test(b, ge, a)
	case lt:
		return n.test(b, gt, a)
	case notLe:
		return not(n.test(a, le, b))
	}
	return not(n.test(a, eq, b)) // unordered is asked only of a vector and itself
}

func (n neon) testBits(a vec, r relation, b vec) mask {
	if r == eq {
		return n.result(n.sized("CMEQ", 0x6ea08c00), a, b)
	}
	return n.result(n.sized("CMGT", 0x4ea03400), a, b)
}

func (n neon) choose(k mask, yes, no vec) vec {
	v := n.vec()
	n.copyTo(v, k)
	return n.encode(encoding{"BSL", 0x6e601c00}, v, yes, no)
}

func (n neon) only(k mask, a vec) vec { return n.apply(opAnd, k, a) }

func (n neon) swap(v vec, bytes int) vec {
	if bytes == 8 {
		return n.result(encoding{"EXT #8", 0x6e004000}, v, v)
	}
	return n.result(encoding{"REV64.4S", 0x4ea00800}, v, nil)
}

func (n neon) zip(a, b vec) (first, second vec) {
	return n.apply(opZipFirst, a, b), n.apply(opZipSecond, a, b)
}

func (n neon) evens(a, b vec) vec { return n.result(n.sized("UZP1", 0x4e801800), a, b) }
func (n neon) odds(a, b vec) vec  { return n.result(n.sized("UZP2", 0x4e805800), a, b) }

func (n neon) widen(v vec) (first, second vec) {
	return n.result(encoding{"FCVTL.2D", 0x0e617800}, v, nil), n.result(encoding{"FCVTL2.2D", 0x4e617800}, v, nil)
}

func (n neon) narrow(first, second vec) vec {
	return n.encode(encoding{"FCVTN2.4S", 0x4e616800}, n.result(encoding{"FCVTN.2S", 0x0e616800}, first, nil), second, nil)
}
