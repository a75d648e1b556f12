package main

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// The fields of simd.DotArgs.
const (
	dotCols    = int(unsafe.Offsetof(simd.DotArgs{}.Cols))
	dotDepth   = int(unsafe.Offsetof(simd.DotArgs{}.Depth))
	dotC       = int(unsafe.Offsetof(simd.DotArgs{}.C))
	dotA       = int(unsafe.Offsetof(simd.DotArgs{}.A))
	dotB       = int(unsafe.Offsetof(simd.DotArgs{}.B))
	dotColumns = int(unsafe.Offsetof(simd.DotArgs{}.Columns))
	dotAhead   = int(unsafe.Offsetof(simd.DotArgs{}.Ahead))
	dotScales  = int(unsafe.Offsetof(simd.DotArgs{}.Scales))
)

// A coding reads simd.CodeBlock elements of B. The zero coding is the emitter's own floats,
// a vector at a time.
type coding struct {
	simd.Coding
	// decode visits each vector of the block at p, whose scale is nil unless it has one.
	decode func(p place, scale vec, visit func(n int, v vec))
}

func (e *emitter) codings() []coding {
	vectors := simd.CodeBlock / e.lanes()
	each := func(size int, read func(p place, scale vec) vec) func(place, vec, func(int, vec)) {
		return func(p place, scale vec, visit func(int, vec)) {
			for n := range vectors {
				visit(n, read(p.plus(n*e.lanes()*size), scale))
			}
		}
	}
	float := func(v vec) vec { return e.apply(opFromInt, v, nil) }
	return []coding{
		{simd.Halves, each(2, func(p place, _ vec) vec { return e.loadSmall(p, half) })},
		{simd.BFloats, each(2, func(p place, _ vec) vec { return e.loadBFloats(p) })},
		{simd.Bytes, each(1, func(p place, scale vec) vec { return e.mul(float(e.loadSmall(p, signedByte)), scale) })},
		{simd.Nibbles, func(p place, scale vec, visit func(int, vec)) {
			least := e.scaled(scale, -8)
			for n := range vectors / 2 {
				both := e.loadSmall(p.plus(n*e.lanes()), unsignedByte)
				visit(n, e.addProduct(e.clone(least), float(e.and(both, e.bits(15))), scale))
				visit(n+vectors/2, e.addProduct(e.clone(least), float(e.shiftRight(both, 4)), scale))
			}
		}},
	}
}

func (e *emitter) codedProducts() {
	for _, c := range e.codings() {
		e.assign(fmt.Sprintf("Coded[%v].Dots", c.Coding), e.dots(c.String(), c, func(sum, a, b vec) { e.addProduct(sum, a, b) }))
		if !c.Scaled() {
			continue
		}
		e.assign(fmt.Sprintf("Coded[%v].Decode", c.Coding), e.function("Decode"+c.String(), "Args", func(args place) {
			s := e.newStream(args, 3)
			s.eachRow(func() {
				dst, codes, scales := e.register(s.rows[0]), e.register(s.rows[1]), e.register(s.rows[2])
				e.while(e.register(s.cols()), simd.CodeBlock, func() {
					c.decode(at(codes), e.broadcast(at(scales)), func(n int, v vec) { e.store(at(dst).plus(n*e.bytes), v, nil) })
					e.advance(dst, 4*simd.CodeBlock)
					e.advance(codes, c.BlockBytes())
					e.advance(scales, 4)
				})
			})
		}))
	}
}

// dots returns a literal of the Dots kernels, for as many rows as the registers allow.
func (e *emitter) dots(name string, c coding, gain func(sum, a, b vec)) string {
	most := simd.TileRows
	if c.decode != nil {
		most = 4
	}
	var names []string
	for rows := 1; rows <= most; rows++ {
		d := &dotStrip{emitter: e, coding: c, rows: rows, gain: gain, hold: true}
		written := e.try(fmt.Sprint(name, "Dots", rows), "DotArgs", d.write)
		if d.hold = false; written == "" && c.decode != nil {
			written = e.try(fmt.Sprint(name, "Dots", rows), "DotArgs", d.write)
		}
		if written == "" {
			break
		}
		names = append(names, written)
	}
	return "[]func(*DotArgs){" + strings.Join(names, ", ") + "}"
}

// A dotStrip is the Dots kernel for a number of rows.
type dotStrip struct {
	*emitter
	coding
	rows int
	gain func(sum, a, b vec)
	hold bool // whether a step's vectors of A stay in registers for all the columns

	args place
	aAt  func(word, int) place
	sums [][simd.DotCols]vec
}

func (d *dotStrip) write(args place) {
	d.args, d.aAt, d.sums = args, d.rowsAfter(args.plus(dotA+rowStride), d.rows), make([][simd.DotCols]vec, d.rows)
	// What the outer loop counts lies in the frame, since the inner one needs the registers.
	done := d.local(8)
	d.scalarOp(move, done, 0)
	top := d.here(d.newLabel("columns"))
	for i := range d.sums {
		for j := range simd.DotCols {
			d.sums[i][j] = d.zero()
		}
	}
	d.multiply(done)
	c := d.address(at(d.register(args.plus(dotC))).indexed(d.register(done), d.size))
	for _, sums := range d.sums {
		for n, v := range d.totals(sums[:]) {
			d.storeBytes(at(c).plus(16*n), d.add(v, d.loadBytes(at(c).plus(16*n), 16)), 16)
		}
		d.advance(c, args.plus(dotC+rowStride))
	}
	d.advance(done, simd.DotCols)
	d.jumpIf(d.register(done), lt, args.plus(dotCols), top)
}

// multiply runs over the depth, for the next columns.
func (d *dotStrip) multiply(done place) {
	list := d.address(at(d.register(d.args.plus(dotColumns))).indexed(d.register(done), 8))
	var columns [simd.DotCols]word
	for j := range columns {
		columns[j] = d.register(at(list).plus(8 * j))
		d.advance(columns[j], d.args.plus(dotB))
	}
	var scales, ahead word
	var scaleAt func(word, int) place
	if d.decode != nil && d.Scaled() {
		scales = d.register(done)
		d.scalarOp(multiply, scales, d.args.plus(dotScales+rowStride))
		d.advance(scales, d.args.plus(dotScales))
		scaleAt = d.rowsAfter(d.args.plus(dotScales+rowStride), simd.DotCols)
	}
	if d.rows <= 2 || (d.decode != nil && !d.Scaled()) { // these wait for memory
		ahead = d.register(d.args.plus(dotAhead))
	}
	elements, bytes := d.lanes(), d.bytes
	if d.decode != nil {
		elements, bytes = simd.CodeBlock, d.BlockBytes()
	}
	a, depth := d.register(d.args.plus(dotA)), d.register(d.args.plus(dotDepth))
	d.while(depth, elements, func() {
		held := map[[2]int]vec{}
		for j, column := range columns {
			visit := func(n int, b vec) {
				for i := range d.rows {
					if held[[2]int{i, n}] == nil || !d.hold {
						held[[2]int{i, n}] = d.load(d.aAt(a, i).plus(n*d.bytes), nil)
					}
					d.gain(d.sums[i][j], held[[2]int{i, n}], b)
				}
			}
			switch {
			case d.decode == nil:
				visit(0, d.load(at(column), nil))
			case scales == nil:
				d.decode(at(column), nil, visit)
			default:
				d.decode(at(column), d.broadcast(scaleAt(scales, j)), visit)
			}
			if ahead != nil {
				d.prefetch(at(column).indexed(ahead, 1), 1)
			}
			d.advance(column, bytes)
		}
		if d.advance(a, elements*d.size); scales != nil {
			d.advance(scales, 4)
		}
	})
	if d.decode != nil {
		return
	}
	d.unless(depth, eq, 0, func() {
		tail := d.firstLanes(depth)
		for j, column := range columns { // the mask may take a register, so A is loaded again for each column
			b := d.load(at(column), tail)
			for i := range d.rows {
				d.gain(d.sums[i][j], d.load(d.aAt(a, i), tail), b)
			}
		}
	})
}

// totals returns the sum of each vector's elements, in pieces of 16 bytes.
func (d *dotStrip) totals(sums []vec) (pieces []vec) {
	merged := func(a, b vec) vec { return d.add(d.apply(opZipFirst, a, b), d.apply(opZipSecond, a, b)) }
	if d.size == 4 {
		pieces = []vec{merged(merged(sums[0], sums[2]), merged(sums[1], sums[3]))}
	} else {
		pieces = []vec{merged(sums[0], sums[1]), merged(sums[2], sums[3])}
	}
	for i, v := range pieces {
		pieces[i] = d.across(v, 16, d.add)
	}
	return pieces
}
