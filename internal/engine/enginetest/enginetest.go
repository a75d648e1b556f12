// Package enginetest gives tests a device that behaves as a GPU does, on any machine,
// and runs a test on every device. It is not public API.
//
// Importing it registers the device "queued". It computes on the CPU, but only when a
// result is read or waited for, and it has no fused kernels.
package enginetest

import (
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/task"
)

// Queued is the name of the device.
const Queued = "queued"

func init() {
	devices.Register(Queued, func(int) (devices.Device, error) {
		d, err := cpu.New(os.Getenv(cpu.PathVariable))
		return &queued{cpu: d}, err
	})
}

// Each runs f as a subtest on each device that this machine can open, with that device as
// the default, in a fresh session whose freed buffers are poisoned.
func Each(t *testing.T, f func(t *testing.T)) {
	for _, kind := range slices.DeleteFunc(devices.Kinds(), isEmulated) {
		t.Run(kind, func(t *testing.T) {
			Fresh(t)
			if err := engine.Use(kind); err != nil {
				t.Skip(err)
			}
			f(t)
		})
	}
}

// Fresh gives a test a session of its own, whose freed buffers are poisoned.
func Fresh(t testing.TB) { FreshWith(t, engine.Settings{}) }

// FreshWith is Fresh with other settings.
func FreshWith(t testing.TB, settings engine.Settings) {
	t.Setenv("GRADBOOK_DEVICE", "")
	t.Setenv("GRADBOOK_MEMORY_LIMIT", "")
	settings.Poison = true
	engine.Reset(settings)
	t.Cleanup(func() { engine.Reset(engine.Settings{}) })
}

// Composed runs f with each operation that has a composed form using that, and not its kernel.
func Composed(f func()) { engine.Trace(expander{}, f) }

type expander struct{}

func (expander) Expands(*engine.Traced) bool { return true }
func (expander) Saw(*engine.Traced)          {}

// maxQueue is how much work waits before some is done unasked.
const maxQueue = 256

type view = devices.View

type queued struct {
	cpu devices.Device

	mu   sync.Mutex
	work []func() error
	err  error // the first since the last wait
}

func (q *queued) push(f func() error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.work = append(q.work, f); len(q.work) >= maxQueue {
		q.drain()
	}
	return nil
}

// drain ignores interrupts, since the queue holds other goroutines' work too.
func (q *queued) drain() {
	task.Current().Critical(func() {
		for _, f := range q.work {
			if err := f(); q.err == nil {
				q.err = err
			}
		}
	})
	q.work = nil
}

func (q *queued) Wait() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.drain()
	err := q.err
	q.err = nil
	return err
}

func (q *queued) Info() devices.Info {
	return devices.Info{Name: Queued, Description: "the CPU behind a queue", Capacity: 1 << 30, Queued: true}
}

func (q *queued) Alloc(size int) (devices.Memory, error) { return q.cpu.Alloc(size) }

func (q *queued) Free(m devices.Memory, size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.drain()
	q.cpu.Free(m, size)
}

func (q *queued) Write(dst devices.Memory, offset int, src []byte) error {
	src = slices.Clone(src)
	return q.push(func() error { return q.cpu.Write(dst, offset, src) })
}

func (q *queued) Read(dst []byte, src devices.Memory, offset int) error {
	if err := q.Wait(); err != nil {
		return err
	}
	return q.cpu.Read(dst, src, offset)
}

func (q *queued) Map(op devices.Op, compute devices.DType, dst, a, b, c view) error {
	return q.push(func() error { return q.cpu.Map(op, compute, dst, a, b, c) })
}

func (q *queued) Reduce(op devices.Reduction, dst, src view) error {
	return q.push(func() error { return q.cpu.Reduce(op, dst, src) })
}

func (q *queued) Scan(op devices.Reduction, dst, src view, axis int) error {
	return q.push(func() error { return q.cpu.Scan(op, dst, src, axis) })
}

func (q *queued) MatMul(dst, a, b view) error {
	return q.push(func() error { return q.cpu.MatMul(dst, a, b) })
}

func (q *queued) Gather(dst, src, index view, axis int) error {
	return q.push(func() error { return q.cpu.Gather(dst, src, index, axis) })
}

func (q *queued) Scatter(dst, src, index view, axis int, add bool) error {
	return q.push(func() error { return q.cpu.Scatter(dst, src, index, axis, add) })
}

func (q *queued) Sort(values, indices, src view, axis int, descending bool) error {
	return q.push(func() error { return q.cpu.Sort(values, indices, src, axis, descending) })
}

func (q *queued) Random(dist devices.Distribution, dst view, seed, block uint64) error {
	return q.push(func() error { return q.cpu.Random(dist, dst, seed, block) })
}
