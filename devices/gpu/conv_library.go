package gpu

import (
	"errors"

	"github.com/gradbook/gradbook/devices"
)

// A Convolver is a Driver with a library for convolutions. Before a layer's first pass of each kind,
// the device checks it against its own kernel. Errors are taken as those of a Multiplier are.
type Convolver interface {
	// PlanConv chooses a way that gives the same bits each time, and needs at most
	// maxWorkspace bytes. It does not retain c.
	PlanConv(c *Convolution, maxWorkspace int) (ConvPlan, error)
}

// A ConvPlan is a library's way to run one Convolution.
type ConvPlan interface {
	// Workspace returns the bytes that Run needs.
	Workspace() int
	// Run queues the pass. The views are dense, and start at multiples of 16 bytes.
	Run(x, weight, y *devices.View, workspace devices.Memory) error
	// Release ends the plan. Work that it has queued still runs.
	Release()
}

// A Pass says which of a convolution's tensors is computed from the other two.
type Pass uint8

// The passes.
const (
	Forward    Pass = iota // y
	InputGrad              // x's gradient, with y's in place of y
	WeightGrad             // weight's gradient, with y's in place of y
)

// A Convolution is one pass with no bias. Its spatial axes are the last Axes of three, and the
// others have size 1. It is padded equally on both sides, and no tensor is empty.
type Convolution struct {
	Pass                      Pass
	DType                     devices.DType
	TF32                      bool // whether Float32 inputs may be rounded to TF32
	Axes, Images, Groups      int
	Ins, Outs                 int // channels in each group
	In, Out, Taps             [3]int
	Stride, Padding, Dilation [3]int
}

const (
	maxWorkspace = 128 << 20
	// maxPlans bounds the cache, which inputs of ever new sizes would fill.
	maxPlans = 4096
)

// convolutions is what a device keeps for its Convolver.
type convolutions struct {
	library  Convolver
	plans    map[Convolution]ConvPlan // nil for one that was declined
	verdicts map[Convolution]verdict  // by layer, so with no Images, In or Out
	views    [3]devices.View          // x, weight and y as a plan is given them
}

func (b *box) sizes() [3]int { return [3]int{b.z.size, b.y.size, b.x.size} }

// convolution also reports whether the padding is equal on both sides.
func (c *conv) convolution(tf32 bool) (Convolution, bool) {
	w := &c.args.window
	v := Convolution{
		Pass: c.pass, DType: c.y.DType, TF32: tf32, Axes: c.x.Rank - 2, Images: c.x.Shape[0], Groups: c.args.bundles.size, Ins: c.args.ins, Outs: c.args.outs,
		In: w.in.sizes(), Out: w.out.sizes(), Taps: w.taps.sizes(), Stride: w.stride.sizes(), Padding: w.padding, Dilation: w.dilation,
	}
	for i := range 3 {
		if reach := v.In[i] + 2*v.Padding[i] - (v.Taps[i]-1)*v.Dilation[i] - 1; v.Padding[i] < 0 || reach < 0 || v.Out[i] != reach/v.Stride[i]+1 {
			return v, false
		}
	}
	return v, true
}

// libraryConv reports whether the driver's library did the pass.
func (d *Device) libraryConv(c *conv) bool {
	if !d.uses(forConvolutions) {
		return false
	}
	tf32 := d.tf32(c.y.DType)
	layer, even := c.convolution(tf32)
	if !even {
		return false
	}
	layer.Images, layer.In, layer.Out = 0, [3]int{}, [3]int{}
	known := d.convolutions.verdicts[layer]
	v := known
	ok := d.trusts(forConvolutions, &v, func(p *probe) { p.convolution(*c, tf32) })
	if v != known {
		d.convolutions.verdicts[layer] = v
	}
	return ok && d.did(forConvolutions, d.runPlan(c, tf32))
}

// convolution tries a layer on two small images. With TF32 allowed, it uses no elements that need more.
func (p *probe) convolution(c conv, tf32 bool) {
	const side = 9
	c.x.Shape[0], c.y.Shape[0], c.bias = 2, 2, devices.View{}
	for axis := 2; axis < c.x.Rank; axis++ {
		stride := c.slide.Stride[axis-2]
		steps := max(0, min(c.y.Shape[axis]-side-axis, (c.x.Shape[axis]-side)/stride))
		c.x.Shape[axis] -= steps * stride
		c.y.Shape[axis] -= steps
	}
	fine := !tf32
	for _, v := range [...]*devices.View{&c.x, &c.weight, &c.y} {
		if *v = devices.Dense(0, v.DType, v.Dims()...); v != c.result() {
			*v, fine = p.input(*v, fine), false
		}
	}
	into := func(dst *devices.View) *conv {
		*c.result() = *dst
		c.prepare(c.args.bundles.size)
		return &c
	}
	p.compare([...]string{Forward: "a convolution", InputGrad: "a convolution's gradient for its input", WeightGrad: "a convolution's gradient for its weight"}[c.pass], *c.result(),
		func(dst *devices.View) error { return p.d.runPlan(into(dst), tf32) },
		func(dst *devices.View) { p.d.tiledConv(into(dst)) })
}

// plan returns the library's plan, from the cache if it can.
func (s *convolutions) plan(key Convolution) (ConvPlan, error) {
	plan, ok := s.plans[key]
	if !ok {
		var err error
		if plan, err = s.library.PlanConv(new(key), maxWorkspace); err != nil && !errors.Is(err, devices.ErrDeclined) {
			return nil, err
		}
		if len(s.plans) == maxPlans {
			for _, old := range s.plans {
				if old != nil {
					old.Release()
				}
			}
			clear(s.plans)
		}
		s.plans[key] = plan
	}
	if plan == nil {
		return nil, devices.ErrDeclined
	}
	return plan, nil
}

// runPlan returns what the library does. A view that it cannot take goes through a dense copy.
func (d *Device) runPlan(c *conv, tf32 bool) error {
	key, _ := c.convolution(tf32)
	plan, err := d.convolutions.plan(key)
	if err != nil {
		return err
	}
	workspace, views := d.temp(devices.Uint8, plan.Workspace()), &d.convolutions.views
	var sums *devices.View
	for i, v := range [...]*devices.View{&c.x, &c.weight, &c.y} {
		direct := v.IsDense() && v.Offset*v.DType.Size()%16 == 0
		if views[i] = *v; !direct {
			views[i] = d.temp(v.DType, v.Dims()...)
		}
		if v == c.result() {
			sums = &views[i]
		} else if !direct {
			d.copy(&views[i], v)
		}
	}
	if d.err != nil {
		return nil
	}
	if err = plan.Run(&views[0], &views[1], &views[2], workspace.Mem); err == nil {
		d.addBias(c.result(), sums, &c.bias)
	}
	return err
}
