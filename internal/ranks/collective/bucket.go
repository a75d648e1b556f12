package collective

import (
	"errors"
	"strings"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/ranks"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// A Bucket holds several tensors end to end, to be added up over the ranks in one call while
// other work goes on. It belongs to no Scope.
type Bucket struct {
	op     string
	flat   *tensor.Tensor
	call   *ranks.Call
	staged []byte // the copy of a GPU's memory that goes through the host
}

// NewBucket returns n elements of Float32 or Float64, with undefined content.
func NewBucket(op string, d *engine.Device, dtype devices.DType, n int) *Bucket {
	return &Bucket{op: op, flat: engine.Uploaded[tensor.Tensor](op, d, dtype, []int{n}, func(*engine.Call, *engine.Value) {}).Keep()}
}

// Put stores t times a factor at an offset, or adds it to what is there.
func (b *Bucket) Put(offset int, t *tensor.Tensor, factor float64, add bool) {
	engine.Update(b.op, func(c *engine.Call) {
		src, flat := engine.Const(c, t), engine.Writable(c, b.flat)
		dst := devices.Dense(flat.Mem, flat.DType, src.Dims()...)
		dst.Offset = flat.Offset + offset
		switch src = c.Move(src, flat.Dev); {
		case src.Len() == 0:
		case add:
			c.Map(flat.Dev, devices.MulAdd, flat.DType, dst, src.View, devices.Scalar(factor), dst)
		default:
			c.Map(flat.Dev, devices.Mul, flat.DType, dst, src.View, devices.Scalar(factor))
		}
	})
}

// Clear stores n zeros at an offset.
func (b *Bucket) Clear(offset, n int) {
	engine.Update(b.op, func(c *engine.Call) {
		flat := engine.Writable(c, b.flat)
		dst := devices.Dense(flat.Mem, flat.DType, n)
		dst.Offset = flat.Offset + offset
		c.CopyTo(flat.Dev, dst, devices.Scalar(0))
	})
}

// Start begins the sum. Nothing may be put in the bucket afterwards.
func (b *Bucket) Start(w *ranks.World, description string) {
	var flat devices.View
	var d *engine.Device
	engine.Update(b.op, func(c *engine.Call) {
		v := engine.Writable(c, b.flat)
		flat, d = v.View, v.Dev
	})
	kind, _, _ := strings.Cut(d.Name, ":")
	description += " on " + kind
	if g := groupOf(w, b.op, d); g != nil && flat.Len() > 0 {
		b.call = w.Start(description, func(ranks.Link) error { return g.SumOverGroup(flat) })
		return
	}
	var data []byte
	if d == engine.CPU() { // whose Memory is an address, outside Go's heap
		size := flat.DType.Size()
		data = unsafe.Slice((*byte)(unsafe.Add(nil, uintptr(flat.Mem)+uintptr(flat.Offset*size))), flat.Len()*size)
	} else {
		b.staged = download(b.op, b.flat)
		data = b.staged
	}
	b.call = w.Start(description, func(l ranks.Link) error {
		l.Sum(data, numbers[flat.DType])
		return nil
	})
}

// Wait returns the sum, which lasts until Release.
func (b *Bucket) Wait() *tensor.Tensor {
	if Check(b.op, b.call.Wait()); b.staged != nil {
		engine.Update(b.op, func(c *engine.Call) { c.Write(engine.Writable(c, b.flat), 0, b.staged) })
		b.staged = nil
	}
	return b.flat
}

// Release frees the bucket, as soon as no call writes to it.
func (b *Bucket) Release() {
	if b.call != nil {
		select {
		case <-b.call.Done():
		default:
			go func() {
				<-b.call.Done()
				b.flat.Release()
			}()
			return
		}
	}
	b.flat.Release()
}

// groups holds the devices.Grouper of each device, or nil for one that goes through the host.
var groups sync.Map

// groupOf joins the GPUs of the ranks on the first call. If any cannot join, none does.
func groupOf(w *ranks.World, op string, d *engine.Device) devices.Grouper {
	if !engine.Has[devices.Grouper](d) {
		return nil
	}
	if _, tried := groups.Load(d); !tried {
		var g devices.Grouper
		engine.Update(op, func(c *engine.Call) {
			c.Launch(d, func(backend devices.Device) error {
				g = backend.(devices.Grouper)
				return nil
			})
		})
		var cause error
		Check(op, w.Start("the joining of the GPUs", func(l ranks.Link) error {
			if cause = join(l, g); cause == nil {
				groups.Store(d, g)
			} else {
				groups.Store(d, nil)
			}
			return nil
		}).Wait())
		if cause != nil && !errors.Is(cause, devices.ErrDeclined) {
			task.Warn("gradients go through the host: " + cause.Error())
		}
	}
	found, _ := groups.Load(d)
	g, _ := found.(devices.Grouper)
	return g
}

func join(l ranks.Link, g devices.Grouper) error {
	together := func(err error) error {
		failed := []int64{0}
		if err != nil {
			failed[0] = 1
		}
		if l.Max(failed); err == nil && failed[0] != 0 {
			return errors.New("another rank cannot use NCCL")
		}
		return err
	}
	name, err := g.NewGroup() // on every rank, since joining would wait for one that cannot
	if err = together(err); err != nil {
		return err
	}
	l.Broadcast(name, 0)
	return together(g.JoinGroup(name, l.Rank(), l.Size()))
}
