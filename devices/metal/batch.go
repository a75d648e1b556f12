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

// commands returns the open command buffer, with no encoder open.
func (d *driver) commands() objc.ID {
	d.endCompute()
	if d.open.commands == 0 {
		d.open.commands = d.retain(d.object(d.queue, "commandBuffer"))
	}
	return d.open.commands
}

// encoder returns a new encoder, which lasts until the pool ends.
func (d *driver) encoder(kind string) objc.ID {
	if commands := d.commands(); commands != 0 {
		return d.object(commands, kind)
	}
	return 0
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
		if err = d.makeStandIns(buffers); err != nil {
			return
		}
		if d.open.encoder == 0 {
			if d.open.encoder = d.retain(d.encoder("computeCommandEncoder")); d.open.encoder == 0 {
				err = errNoEncoder
				return
			}
		}
		encoder := d.open.encoder
		d.rt.Send(encoder, "setComputePipelineState:", uintptr(p))
		standIns := d.standIns
		for i, m := range buffers {
			id := objc.ID(m)
			if m == 0 {
				id, standIns = standIns[0], standIns[1:]
			} else {
				d.buffers[m].lastUse = d.serial
			}
			d.rt.Send(encoder, "setBuffer:offset:atIndex:", uintptr(id), 0, uintptr(i))
		}
		d.rt.SendBytes(encoder, "setBytes:length:atIndex:", args, uintptr(len(args)), uintptr(len(buffers)))
		d.rt.SendSizes(encoder, "dispatchThreadgroups:threadsPerThreadgroup:",
			objc.Size{Width: uint64(groups), Height: 1, Depth: 1}, objc.Size{Width: gpu.Threads, Height: 1, Depth: 1})
		d.encoded()
	})
	return err
}

// makeStandIns sees that there is one for each zero among the buffers. Metal wants every argument
// bound, and each to a buffer of its own.
func (d *driver) makeStandIns(buffers []devices.Memory) error {
	zeros := 0
	for _, m := range buffers {
		if m == 0 {
			zeros++
		}
	}
	for len(d.standIns) < zeros {
		id := d.object(d.device, "newBufferWithLength:options:", 16, storageShared)
		if id == 0 {
			return fmt.Errorf("metal: %w", devices.ErrOutOfMemory)
		}
		d.standIns = append(d.standIns, id)
	}
	return nil
}

// zero queues the clearing of size bytes. The offset and the size are multiples of 4.
func (d *driver) zero(dst devices.Memory, offset, size int) error {
	encoder := d.encoder("blitCommandEncoder")
	if encoder == 0 {
		return errNoEncoder
	}
	// Both of the Mac's calling conventions pass an NSRange as its two integers.
	d.rt.Send(encoder, "fillBuffer:range:value:", uintptr(dst), uintptr(offset), uintptr(size), 0)
	d.rt.Send(encoder, "endEncoding")
	d.buffers[dst].lastUse = d.serial
	d.encoded()
	return nil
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
