package metal

import (
	"errors"
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/metal/objc"
)

const (
	batchLength = 32       // commands; a command buffer costs far more than a launch
	maxStaged   = 32 << 20 // bytes of writes in one batch
	maxInFlight = 8        // batches, which bounds what an interrupt must wait for
)

// A batch is one command buffer. It retains the buffers that its commands use until it
// completes. Its encoders are serial, and Metal tracks hazards between encoders and
// between batches, so each command sees the results of all before it.
type batch struct {
	commands       objc.ID
	encoder        objc.ID // for compute, while one is open
	length, staged int
}

var errNoEncoder = errors.New("metal: the GPU takes no more commands: restart the kernel")

// encoder returns a new encoder, which lasts until the pool ends.
func (d *driver) encoder(kind string) objc.ID {
	d.endCompute()
	if d.open.commands == 0 {
		if d.open.commands = d.retain(d.object(d.queue, "commandBuffer")); d.open.commands == 0 {
			return 0
		}
	}
	return d.object(d.open.commands, kind)
}

func (d *driver) endCompute() {
	if d.open.encoder != 0 {
		d.rt.Send(d.open.encoder, "endEncoding")
		d.release(d.open.encoder)
		d.open.encoder = 0
	}
}

func (d *driver) Launch(p gpu.Program, groups int, buffers []devices.Memory, args []byte) (err error) {
	d.rt.Pool(func() {
		if d.open.encoder == 0 {
			if d.open.encoder = d.retain(d.encoder("computeCommandEncoder")); d.open.encoder == 0 {
				err = errNoEncoder
				return
			}
		}
		encoder := d.open.encoder
		d.rt.Send(encoder, "setComputePipelineState:", uintptr(p))
		for i, m := range buffers {
			d.rt.Send(encoder, "setBuffer:offset:atIndex:", uintptr(m), 0, uintptr(i))
			d.buffers[m].lastUse = d.serial
		}
		d.rt.SendBytes(encoder, "setBytes:length:atIndex:", args, uintptr(len(args)), uintptr(len(buffers)))
		d.rt.SendSizes(encoder, "dispatchThreadgroups:threadsPerThreadgroup:",
			objc.Size{Width: uint64(groups), Height: 1, Depth: 1}, objc.Size{Width: gpu.Threads, Height: 1, Depth: 1})
		d.encoded()
	})
	return err
}

// blit queues a copy of the first size bytes of src.
func (d *driver) blit(dst devices.Memory, offset int, src objc.ID, size int) error {
	encoder := d.encoder("blitCommandEncoder")
	if encoder == 0 {
		return errNoEncoder
	}
	d.rt.Send(encoder, "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:", uintptr(src), 0, uintptr(dst), uintptr(offset), uintptr(size))
	d.rt.Send(encoder, "endEncoding")
	d.buffers[dst].lastUse = d.serial
	d.open.staged += size
	d.encoded()
	return nil
}

// encoded counts a command, and commits the batch if it is full.
func (d *driver) encoded() {
	if d.open.length++; d.open.length == batchLength || d.open.staged >= maxStaged {
		d.commit()
		d.reap()
		d.finish(d.serial - 1 - maxInFlight)
	}
}

func (d *driver) commit() {
	if d.open.commands != 0 {
		d.endCompute()
		d.rt.Send(d.open.commands, "commit")
		d.committed, d.open = append(d.committed, d.open), batch{}
		d.serial++
	}
}

// finish waits for the batches up to a serial.
func (d *driver) finish(serial int) {
	if serial == d.serial {
		d.commit()
	}
	for d.completed < serial && len(d.committed) > 0 {
		d.rt.Send(d.committed[0].commands, "waitUntilCompleted")
		d.retire()
	}
}

// reap retires the batches that are done, without waiting.
func (d *driver) reap() {
	for len(d.committed) > 0 && d.rt.Send(d.committed[0].commands, "status") >= statusCompleted {
		d.retire()
	}
}

// retire lets go of the oldest batch, which is done, and keeps its error.
func (d *driver) retire() {
	commands := d.committed[0].commands
	if d.rt.Send(commands, "status") != statusCompleted && d.failure == nil {
		d.failure = fmt.Errorf("metal: the GPU failed, so the tensors computed since the last read are wrong: %s", d.describe(d.object(commands, "error")))
	}
	d.release(commands)
	d.committed = d.committed[1:]
	d.completed++
}
