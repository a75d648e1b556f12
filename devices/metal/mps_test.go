//go:build linux

package metal

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gradbook/gradbook/devices"
	_ "github.com/gradbook/gradbook/devices/cpu"
	"github.com/gradbook/gradbook/devices/gpu"
)

const encodeProduct = "encodeToCommandBuffer:leftMatrix:rightMatrix:resultMatrix:"

// stored describes matrices in a buffer. The gaps count elements.
type stored struct {
	batch                  int // 0 for one matrix that the batch shares
	transposed             bool
	offset, rowGap, endGap int
}

func (s stored) view(dtype devices.DType, rows, columns int) (v devices.View, elements int) {
	if s.transposed {
		rows, columns = columns, rows
	}
	v = devices.Dense(0, dtype, max(s.batch, 1), rows, columns)
	v.Offset, v.Strides[1], v.Strides[0] = s.offset, columns+s.rowGap, rows*(columns+s.rowGap)+s.endGap
	if elements = s.offset + v.Shape[0]*v.Strides[0]; s.transposed {
		v = v.Transposed(1, 2)
	}
	return v, elements
}

type productCase struct {
	dtype     devices.DType
	m, n, k   int
	dst, a, b stored
	bias      bool
}

// on returns the whole buffer of the result, which starts as NaN. The operands are small
// integers, so every device gives the same bytes.
func (c productCase) on(t *testing.T, d devices.Device) []byte {
	r, size := rand.New(rand.NewPCG(1, 2)), c.dtype.Size()
	var held []devices.View
	defer func() {
		for _, v := range held {
			d.Free(v.Mem, v.Len())
		}
	}()
	upload := func(data []byte) devices.View {
		v := byteView(t, d, len(data))
		check(t, d.Write(v.Mem, 0, data))
		held = append(held, v)
		return v
	}
	input := func(s stored, rows, columns int) devices.View {
		v, elements := s.view(c.dtype, rows, columns)
		data := make([]byte, elements)
		for i := range data {
			data[i] = byte(r.IntN(4))
		}
		v.Mem = upload(make([]byte, elements*size)).Mem
		check(t, d.Map(devices.Copy, c.dtype, devices.Dense(v.Mem, c.dtype, elements), upload(data), devices.View{}, devices.View{}))
		return v
	}
	a, b := input(c.a, c.m, c.k), input(c.b, c.k, c.n)
	dst, elements := c.dst.view(c.dtype, c.m, c.n)
	result := bytes.Repeat([]byte{0xff}, elements*size)
	if dst.Mem = upload(result).Mem; c.bias {
		check(t, d.(devices.BiasMatMuler).MatMulBias(dst, a, b, devices.Dense(input(stored{}, 1, c.n).Mem, c.dtype, c.n)))
	} else {
		check(t, d.MatMul(dst, a, b))
	}
	check(t, d.Read(result, dst.Mem, 0))
	return result
}

func (c productCase) check(t *testing.T, d devices.Device) {
	t.Helper()
	cpu, err := devices.Open("cpu")
	check(t, err)
	if !slices.Equal(c.on(t, d), c.on(t, cpu)) {
		t.Errorf("%+v differs from the CPU's", c)
	}
}

var plainProduct = productCase{dtype: devices.Float32, m: 65, n: 68, k: 72}

func TestWhichProductsGoToMPS(t *testing.T) {
	f := newFake(t)
	d := f.open()
	plainProduct.check(t, d) // after which MPS is trusted
	turned, three := stored{transposed: true}, stored{batch: 3}
	for name, test := range map[string]struct {
		calls  int
		change func(c *productCase)
	}{
		"plain":            {1, func(*productCase) {}},
		"left transposed":  {1, func(c *productCase) { c.a = turned }},
		"right transposed": {1, func(c *productCase) { c.b = turned }},
		"all transposed":   {1, func(c *productCase) { c.dst, c.a, c.b = turned, turned, turned }},
		"slices": {1, func(c *productCase) {
			c.dst.offset, c.a, c.b = 4, stored{offset: 8, rowGap: 3}, stored{transposed: true, rowGap: 1}
		}},
		"a bias, with gaps": {1, func(c *productCase) { c.bias, c.dst.rowGap = true, 5 }},
		"a batch":           {1, func(c *productCase) { c.dst, c.a, c.b = three, three, stored{batch: 3, transposed: true} }},
		"a shared operand":  {3, func(c *productCase) { c.dst, c.a = three, three }},
		"a batch apart":     {3, func(c *productCase) { c.dst, c.a, c.b = three, three, stored{batch: 3, endGap: 4} }},
		"float16":           {1, func(c *productCase) { c.dtype, c.b = devices.Float16, turned }},
		"bfloat16":          {1, func(c *productCase) { c.dtype, c.bias, c.dst.rowGap = devices.BFloat16, true, 1 }},

		"small":              {0, func(c *productCase) { c.k = 8 }},
		"few rows":           {0, func(c *productCase) { c.m, c.k = fewRows, 256 }},
		"unaligned":          {0, func(c *productCase) { c.bias, c.a.offset = true, 1 }},
		"an unaligned batch": {0, func(c *productCase) { c.dst, c.a, c.b = three, three, stored{batch: 3, endGap: 1} }},
		"gaps to clear":      {0, func(c *productCase) { c.dst.rowGap = 4 }},
		"many small calls":   {0, func(c *productCase) { c.k, c.dst, c.a = 32, three, three }},
		"few bfloat16 rows":  {0, func(c *productCase) { c.dtype, c.m, c.k = devices.BFloat16, 32, 128 }},
		"int32":              {0, func(c *productCase) { c.dtype = devices.Int32 }},
	} {
		c, before := plainProduct, f.sent[encodeProduct]
		test.change(&c)
		if c.check(t, d); f.sent[encodeProduct]-before != test.calls {
			t.Errorf("%s: %d calls of MPS, want %d", name, f.sent[encodeProduct]-before, test.calls)
		}
	}
	if takes := new(driver).Takes; !takes(devices.Float32, 64, 64, longestSide, 1) || takes(devices.Float32, 64, 64, longestSide+1, 1) {
		t.Error("the longest side is not the limit")
	}
	if l := d.(*gpu.Device).Libraries()[0]; l.Unused != nil {
		t.Errorf("got %+v", l)
	}
	f.balanced(0)
}

func TestProductsDoWithoutMPS(t *testing.T) {
	for reason, spoil := range map[string]func(*fake){
		"not found":                    func(f *fake) { f.noMPS = true },
		"does not support":             func(f *fake) { f.unsupported = true },
		"where gradbook's kernel gave": func(f *fake) { f.wrongProducts = true },
	} {
		f := newFake(t)
		spoil(f)
		d, c := f.open(), plainProduct
		c.b.transposed = true
		c.check(t, d)
		mentions(t, d.(*gpu.Device).Libraries()[0].Unused, reason)
		f.balanced(0)
	}
}

func TestMPSKernelsAreKeptWithinBounds(t *testing.T) {
	f := newFake(t)
	d := &driver{rt: f, device: f.new("MTLDevice").id}
	check(t, d.Load("MPS"))
	f.Pool(func() {
		for rows := range mostKernels + 10 {
			if s := (productShape{rows: rows + 1, columns: 1, interior: 1}); d.multiplication(s) != d.multiplication(productShape{rows: s.rows, columns: 1, interior: 1}) {
				t.Errorf("%+v was made twice", s)
			}
		}
	})
	if got := fmt.Sprint(f.alive()); got != "map[MPSMatrixMultiplication:10 MTLDevice:1]" {
		t.Errorf("these are alive: %s", got)
	}
}
