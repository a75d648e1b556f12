package simd

// Products are the kernels of matrix products, each by its rows less one.
type Products struct {
	Tile [TileRows]func(*TileArgs)
	// Taps is Tile for a convolution. Its Steps say where A's column and B's row lie at each
	// step of the depth, and its Init, which is never absent, has one number for each row.
	Taps [TileRows]func(*TileArgs)
	Dots []func(*DotArgs)
}

// TileRows is the most rows that one call of a product's kernel computes.
const TileRows = 6

// TileArgs describe C = A×B + Init for one strip of rows. A has any strides. The
// rows of the others are adjacent elements, but B's are cut into panels of
// Table.Panel columns, which start B.Col bytes apart. Init may be C, and is absent
// if its address is 0. Each element's products are summed in order, whichever tile
// it falls in.
type TileArgs struct {
	Cols, Depth   int // at least 1
	C, A, B, Init Matrix
	// Ahead is memory that the next calls will need. A kernel may prefetch the first
	// AheadBytes of one of its rows for every AheadSteps of depth.
	Ahead Matrix
	Steps uintptr // the address of a Step for each step of the depth, for Taps
}

// A Step is offsets in bytes from A's first column and B's first row.
type Step struct{ A, B int64 }

// The pace of a GEMM kernel's prefetching.
const (
	AheadBytes = 128
	AheadSteps = 4
)

// A line is the 64 bytes that hold one element of each of several channels.
const (
	LineBytes  = 64
	LinePlaces = 7 // that a Lanewise kernel takes at a time
)

// LaneArgs describe a convolution of each channel on its own, in lines. For each place, the next line
// of C gets that at Init plus, for each step, the product of the lines at A+step.A and B+place+step.B.
type LaneArgs struct {
	Count, Depth  int // of places, a multiple of LinePlaces, and of steps; at least 1
	C, A, B, Init uintptr
	Places, Steps uintptr // the addresses of an int64 for each place, and of the Steps
}

// DotArgs describe C += A×B for operands that are adjacent along the depth, and so need no
// packing. The rows of C are adjacent elements.
type DotArgs struct {
	Cols, Depth int // at least 1, and Cols a multiple of DotCols
	C, A        Matrix
	B           uintptr
	Columns     uintptr // the address of an int64 for each column: its offset from B, in bytes
	Ahead       int     // bytes from each column to one that a later tile reads
	Scales      Matrix  // for a scaled coding: a row of float32 for each column, one for each block
}

// DotCols is the columns that a Dots kernel takes at a time.
const DotCols = 4

// A Coding is a way to store weights that float32 products can read directly.
type Coding int

// The codings. Those with scales are as devices.QuantMatMuler describes.
const (
	Halves  Coding = iota // Float16
	BFloats               // BFloat16
	Bytes
	Nibbles

	NumCodings = iota
)

// CodeBlock is the weights that a coded kernel takes at a time, and that share a scale.
const CodeBlock = 32

func (c Coding) String() string { return [...]string{"Halves", "BFloats", "Bytes", "Nibbles"}[c] }

// Scaled reports whether each block has a scale.
func (c Coding) Scaled() bool { return c >= Bytes }

// BlockBytes returns the size of a block.
func (c Coding) BlockBytes() int {
	return [...]int{2 * CodeBlock, 2 * CodeBlock, CodeBlock, CodeBlock / 2}[c]
}

// Coded are the kernels of a coding. They take whole blocks.
type Coded struct {
	Dots   []func(*DotArgs) // whose B is coded
	Decode Kernel           // float32 weights, codes, float32 scales; for a scaled coding
}
