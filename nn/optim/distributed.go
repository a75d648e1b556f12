package optim

import (
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/ranks"
	"github.com/gradbook/gradbook/internal/ranks/collective"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// Distributed trains one model on all the ranks that a launcher has started: see package dist.
// Making the optimizer gives every rank the parameters of rank 0. Each step then averages the
// gradients over the ranks, while the backward pass goes on and before any clipping, and
// Minimize and Accumulate return the averaged loss. With one rank it does nothing.
//
// Inside a loop over batches with data.Shard, each rank counts by its number of rows, so a loss
// that is a mean over rows gives the step of the whole batch. Elsewhere the ranks count alike.
func Distributed() Option {
	return Option{name: "Distributed", whole: func(o *Optimizer) { o.distributed = true }}
}

// The first bucket is small, so that the network starts early.
const firstBucketBytes, bucketBytes = 1 << 20, 16 << 20

// joinRanks gives the parameters the values that they have on rank 0.
func (o *Optimizer) joinRanks(op string) {
	if !o.distributed {
		if w := ranks.Current(); w != nil && w.Rank == 0 {
			task.Warn(fmt.Sprintf("%s: without optim.Distributed(), each of the %d ranks trains a model of its own", op, w.Size))
		}
		return
	}
	if o.world = collective.World(op); o.world == nil {
		return
	}
	for i, p := range o.params {
		tensor.Scope(func() {
			description := fmt.Sprintf("%s with parameter %d of %d as %s", op, i+1, len(o.params), collective.Describe(p))
			engine.Replace(op, p, collective.Broadcast(o.world, op, description, p, 0))
		})
	}
}

// An exchange averages the gradients of one step. Each rank fills the same buckets, and starts
// them in the same order, in whatever order its own gradients come.
type exchange struct {
	*Optimizer
	op, description string
	buckets         []*bucket
	places          map[uint64]*place // by the id of the parameter
	started         int               // of the buckets
	last            bool              // the gradients that now come are the step's last
	shares, loss    float64           // the sums of this rank's shares, and of its losses times those
	lossType        tensor.DType
}

type bucket struct {
	*collective.Bucket // nil until it is needed
	device             *engine.Device
	dtype              devices.DType
	length, missing    int
}

// A place is where the gradient of a parameter lies.
type place struct {
	*bucket
	param, offset int
	reached       bool
}

// newExchange lays the parameters out from last to first, which is about the order of a
// backward pass. The caller defers release.
func (o *Optimizer) newExchange(op string) *exchange {
	e := &exchange{Optimizer: o, op: op, places: map[uint64]*place{}, lossType: stateType(o.params[0].DType())}
	var b *bucket
	var layout []byte
	for i, p := range slices.Backward(o.params) {
		if engine.Frozen(p) {
			continue
		}
		m, limit := engine.Describe(op, p), bucketBytes
		dtype := devices.DType(stateType(tensor.DType(m.DType)))
		if len(e.buckets) == 1 {
			limit = firstBucketBytes
		}
		if b == nil || b.device != m.Dev || b.dtype != dtype || b.length*dtype.Size() >= limit {
			b = &bucket{device: m.Dev, dtype: dtype}
			e.buckets = append(e.buckets, b)
		}
		e.places[engine.ID(p)] = &place{bucket: b, param: i, offset: b.length}
		b.length, b.missing = b.length+m.Len(), b.missing+1
		layout = fmt.Appendln(layout, i, m.Len(), dtype, len(e.buckets))
	}
	// Ranks that have loaded different checkpoints, or frozen different layers, disagree here.
	e.description = fmt.Sprintf("step %d of %s at rate %.6g on %d tensors (layout %08x)", o.Steps()+1, o.method.name, o.Rate(), len(e.places), crc32.ChecksumIEEE(layout))
	return e
}

func (e *exchange) release() {
	for _, b := range e.buckets {
		if b.Bucket != nil {
			b.Release()
		}
	}
}

// put takes a gradient, which may be nil, and starts the buckets that are then full.
func (e *exchange) put(id uint64, grad *tensor.Tensor, factor float64) {
	p := e.places[id]
	if p == nil {
		fail(e.op, "a parameter was unfrozen in the middle of a step")
	}
	if p.Bucket == nil {
		p.Bucket = collective.NewBucket(e.op, p.device, p.dtype, p.length)
	}
	if grad != nil {
		p.Put(p.offset, grad, factor, p.reached)
		p.reached = true
	}
	if !e.last {
		return
	}
	if p.missing--; !p.reached {
		p.Clear(p.offset, e.params[p.param].Len())
	}
	for ; e.started < len(e.buckets) && e.buckets[e.started].missing == 0; e.started++ {
		e.buckets[e.started].Start(e.world, fmt.Sprintf("%s, bucket %d", e.description, e.started+1))
	}
}

// batch adds the gradients of one of n losses.
func (e *exchange) batch(loss func() *tensor.Tensor, n int) {
	params := e.trained(e.op)
	tape := autodiff.Watch(params...)
	defer tape.Close()
	value := e.forwardUnlessEmpty(loss)
	share := e.world.Share() / float64(n) // only now, since the function may fetch its own batch
	if share == 0 {
		for _, p := range params {
			e.put(engine.ID(p), nil, 0)
		}
		return
	}
	checkTracked(e.op, value)
	scaled, factor := value, share
	if scale := e.LossScale(); scale != 1 { // with the share inside, 16 bits overflow when they would in one process
		scaled, factor = rescaled(value, scale*e.world.Share()), 1/(scale*float64(n))
	}
	engine.WhenReady(func(id uint64, grad *tensor.Tensor) { e.put(id, grad, factor) }, func() { tape.Grad(scaled) })
	e.shares, e.loss, e.lossType = e.shares+share, e.loss+share*value.Item(), value.DType()
}

// forwardUnlessEmpty forgives a model that cannot take a batch of no rows, which counts for nothing.
func (e *exchange) forwardUnlessEmpty(loss func() *tensor.Tensor) *tensor.Tensor {
	defer func() {
		if e.world.Share() != 0 {
			return
		}
		switch r := recover().(type) {
		case nil, *tensor.Error:
		default:
			panic(r)
		}
	}()
	return e.forward(loss)
}

// finish returns the averages. A gradient is nil if no rank has reached its parameter.
func (e *exchange) finish() (loss *tensor.Tensor, grads []*tensor.Tensor) {
	tally := make([]float64, len(e.params), len(e.params)+3)
	for _, p := range e.places {
		if p.reached {
			tally[p.param] = 1
		}
	}
	sampled, own := e.sample()
	tally = append(tally, e.shares, e.loss, own)
	collective.Check(e.op, e.world.Start(e.description, func(l ranks.Link) error {
		l.Sum(ranks.Bytes(tally), ranks.Float64)
		return nil
	}).Wait())
	shares, total := tally[len(e.params)], tally[len(e.params)+1]
	if mean := tally[len(e.params)+2] / float64(e.world.Size); math.Abs(own-mean) > 1e-3*mean+1e-6 { // CPUs may round differently
		fail(e.op, "the ranks hold different values of a parameter of shape %v; once the optimizer is made, "+
			"every rank must load or change the weights alike", sampled.Shape())
	}
	grads = make([]*tensor.Tensor, len(e.params))
	for i, param := range e.params {
		p := e.places[engine.ID(param)]
		if tally[i] == 0 {
			continue
		}
		grads[i] = p.Wait().Slice(0, p.offset, p.offset+param.Len()).Reshape(param.Shape()...)
		if math.Abs(shares-1) > 1e-9 { // the ranks are not in one loop over shards
			grads[i] = grads[i].Div(shares)
		}
	}
	return engine.Fill[tensor.Tensor](e.op, e.buckets[0].device, devices.DType(e.lossType), engine.Float(total/shares), nil), grads
}

// sample returns the size of the first elements of a parameter, which is another at each step.
func (e *exchange) sample() (p *tensor.Tensor, size float64) {
	p = e.params[e.Steps()%len(e.params)]
	tensor.Scope(func() {
		size = p.Detach().Flatten().Slice(0, 0, min(p.Len(), 64)).To("cpu").As(tensor.Float64).Abs().Sum().Item()
	})
	return p, size
}

// averaged returns the loss and the gradients, averaged over n batches on each rank.
func (o *Optimizer) averaged(op string, n int, loss func() *tensor.Tensor) (*tensor.Tensor, []*tensor.Tensor) {
	e := o.newExchange(op)
	defer e.release()
	for i := range n {
		e.last = i == n-1
		tensor.Scope(func() { e.batch(loss, n) })
	}
	return e.finish()
}

// stepTogether is Step for gradients that are whole already.
func (o *Optimizer) stepTogether(op string, grads []*tensor.Tensor) {
	e := o.newExchange(op)
	defer e.release()
	e.last, e.shares = true, o.world.Share()
	tensor.Scope(func() {
		for i, p := range slices.Backward(o.params) {
			if e.shares == 0 {
				grads[i] = nil
			}
			if !engine.Frozen(p) {
				e.put(engine.ID(p), grads[i], e.shares)
			}
		}
		_, grads = e.finish()
		o.apply(grads)
	})
}
