package main

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A neonStrip writes the arm64 GEMM kernel for a number of rows, as text, since avo
// knows only x86. A panel is four vectors. NEON has no masks, so the last panel is
// done in tiles of two vectors, of one, and of single elements.
//
//	R0       the arguments      R1  columns left     R2       the panel of B
//	R3       bytes into C's row R4  A's column step  R5       B's row step
//	R6       steps left         R7  a row of B       R8-R13   the rows of A
//	R14, R15 scratch            V0-V23 the sums      V24-V27  B      V28-V31  A
type neonStrip struct {
	*bytes.Buffer
	size, rows int
}

func neon() []byte {
	var text bytes.Buffer
	text.WriteString(header + "#include \"textflag.h\"\n")
	for _, size := range []int{4, 8} {
		for rows := 1; rows <= simd.TileRows; rows++ {
			neonStrip{&text, size, rows}.write()
		}
	}
	return text.Bytes()
}

func (s neonStrip) op(format string, args ...any) { fmt.Fprintf(s, "\t"+format+"\n", args...) }

func (s neonStrip) write() {
	fmt.Fprintf(s, "\nTEXT ·neonTile%dF%d(SB), NOSPLIT, $0-8\n", s.rows, 8*s.size)
	s.op("MOVD args+0(FP), R0")
	s.op("MOVD %d(R0), R1", tileCols)
	s.op("MOVD %d(R0), R2", tileB)
	s.op("MOVD ZR, R3")
	s.op("MOVD %d(R0), R4", tileA+colStride)
	s.op("MOVD %d(R0), R5", tileB+rowStride)
	for _, width := range []int{64, 32, 16, s.size} {
		fmt.Fprintf(s, "\ntile%d:\n", width)
		s.op("CMP $%d, R1", width/s.size)
		s.op("BLT done%d", width)
		s.tile(width)
		if width == 64 {
			s.op("MOVD %d(R0), R14", tileB+colStride)
			s.op("ADD R14, R2")
		} else {
			s.op("ADD $%d, R2", width)
		}
		s.op("ADD $%d, R3", width)
		s.op("SUB $%d, R1", width/s.size)
		s.op("B tile%d", width)
		fmt.Fprintf(s, "\ndone%d:\n", width)
	}
	s.op("RET")
}

// tile computes width bytes of each row.
func (s neonStrip) tile(width int) {
	vectors, shape, scalar := max(width/16, 1), "S4", "FMOVS"
	if s.size == 8 {
		shape, scalar = "D2", "FMOVD"
	}
	// move loads or stores a row of the tile. A lone element is a vector's first.
	move := func(load bool, base string, first int) {
		var list []string
		for j := range vectors {
			list = append(list, fmt.Sprintf("V%d.%s", first+j, shape))
		}
		switch registers := strings.Join(list, ", "); {
		case width < 16 && load:
			s.op("%s (%s), F%d", scalar, base, first)
		case width < 16:
			s.op("%s F%d, (%s)", scalar, first, base)
		case load:
			s.op("VLD1 (%s), [%s]", base, registers)
		default:
			s.op("VST1 [%s], (%s)", registers, base)
		}
	}
	addProducts := func(row, factor int) {
		for j := range vectors {
			s.op("VFMLA V%d.%s, V%d.%[2]s, V%[4]d.%[2]s", 24+j, shape, factor, 4*row+j)
		}
	}
	eachRow := func(field int, visit func(row int)) {
		s.op("ADD R3, R14")
		s.op("MOVD %d(R0), R15", field+rowStride)
		for i := range s.rows {
			visit(i)
			s.op("ADD R15, R14")
		}
	}

	s.op("MOVD %d(R0), R8", tileA)
	s.op("MOVD %d(R0), R14", tileA+rowStride)
	for i := range s.rows {
		if i > 0 {
			s.op("ADD R14, R%d, R%d", 7+i, 8+i)
		}
		for j := range vectors {
			s.op("VMOVI $0, V%d.B16", 4*i+j)
		}
	}
	s.op("MOVD %d(R0), R6", tileDepth)
	s.op("MOVD R2, R7")
	fmt.Fprintf(s, "\nstep%d:\n", width)
	move(true, "R7", 24)
	s.op("ADD R5, R7")
	for i := range s.rows {
		s.op("VLD1R.P (R%d)(R4), [V%d.%s]", 8+i, 28+i%4, shape)
		addProducts(i, 28+i%4)
	}
	s.op("SUBS $1, R6")
	s.op("BNE step%d", width)

	s.op("MOVD %d(R0), R14", tileInit)
	s.op("CBZ R14, store%d", width)
	s.op("%s $1.0, F28", scalar) // Go's assembler has no vector addition, so multiply by 1
	s.op("VDUP V28.%c[0], V28.%s", shape[0], shape)
	eachRow(tileInit, func(i int) {
		move(true, "R14", 24)
		addProducts(i, 28)
	})
	fmt.Fprintf(s, "\nstore%d:\n", width)
	s.op("MOVD %d(R0), R14", tileC)
	eachRow(tileC, func(i int) { move(false, "R14", 4*i) })
}
