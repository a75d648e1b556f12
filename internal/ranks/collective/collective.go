// Package collective moves tensors between ranks. It is not public API.
package collective

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/ranks"
	"github.com/gradbook/gradbook/tensor"
)

// World returns the ranks, or nil for one alone. It panics under a launcher whose
// other ranks this process has not joined.
func World(op string) *ranks.World {
	w, err := ranks.Needed()
	Check(op, err)
	return w
}

// Check panics with the error of a call.
func Check(op string, err error) {
	if err != nil {
		engine.Fail(op, tensor.ErrDevice, "%v", err)
	}
}

// Describe gives what the ranks must agree on of a tensor.
func Describe(t *tensor.Tensor) string { return fmt.Sprint(t.DType(), " ", t.Shape()) }

var numbers = map[devices.DType]ranks.Number{devices.Float32: ranks.Float32, devices.Float64: ranks.Float64, devices.Int64: ranks.Int64}

func download(op string, t *tensor.Tensor) (data []byte) {
	engine.Inspect(op, t, func(c *engine.Call, v *engine.Value) {
		data = make([]byte, v.Len()*v.DType.Size())
		c.Read(data, c.Dense(v), 0)
	})
	return data
}

func upload(op string, like engine.Meta, shape []int, data []byte) *tensor.Tensor {
	return engine.Uploaded[tensor.Tensor](op, like.Dev, like.DType, shape, func(c *engine.Call, out *engine.Value) { c.Write(out, 0, data) })
}

// Sum adds up a Float32, Float64 or Int64 tensor over the ranks, through the host.
func Sum(w *ranks.World, op, description string, t *tensor.Tensor) *tensor.Tensor {
	m, data := engine.Describe(op, t), download(op, t)
	Check(op, w.Start(description, func(l ranks.Link) error {
		l.Sum(data, numbers[m.DType])
		return nil
	}).Wait())
	return upload(op, m, m.Dims(), data)
}

// Broadcast returns the tensor of one rank, on the device of t.
func Broadcast(w *ranks.World, op, description string, t *tensor.Tensor, from int) *tensor.Tensor {
	m, data := engine.Describe(op, t), download(op, t)
	Check(op, w.Start(description, func(l ranks.Link) error {
		l.Broadcast(data, from)
		return nil
	}).Wait())
	return upload(op, m, m.Dims(), data)
}

// Gather joins the tensors of the ranks along their first axis, where they may differ.
func Gather(w *ranks.World, op string, t *tensor.Tensor) *tensor.Tensor {
	m, own := engine.Describe(op, t), download(op, t)
	shape, rowBytes := t.Shape(), m.DType.Size()
	for _, n := range shape[1:] {
		rowBytes *= n
	}
	rows := make([]int64, w.Size)
	rows[w.Rank] = int64(shape[0])
	var all []byte
	Check(op, w.Start(fmt.Sprintf("%s of %v rows of shape %v", op, m.DType, shape[1:]), func(l ranks.Link) error {
		l.Gather(ranks.Bytes(rows))
		shape[0] = 0
		for _, n := range rows {
			shape[0] += int(n)
		}
		all = make([]byte, shape[0]*rowBytes)
		rest := all
		for rank, n := range rows {
			part := rest[:int(n)*rowBytes]
			if rank == w.Rank {
				copy(part, own)
			}
			l.Broadcast(part, rank)
			rest = rest[len(part):]
		}
		return nil
	}).Wait())
	return upload(op, m, shape, all)
}
