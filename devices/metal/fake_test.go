//go:build linux

package metal

import (
	"bytes"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/gputest"
	"github.com/gradbook/gradbook/devices/gpu/host"
	"github.com/gradbook/gradbook/devices/metal/objc"
	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// declared lists the methods that the fake knows, by class. The selectors, and the
// numbers in this file, are those of metal-cpp's headers.
var declared = map[string]string{
	"+NSString":               "stringWithCString:encoding:",
	"+MTLCompileOptions":      "alloc",
	"NSString":                "UTF8String",
	"NSArray":                 "count objectAtIndex:",
	"NSError":                 "localizedDescription",
	"MTLCompileOptions":       "init setFastMathEnabled: setLanguageVersion:",
	"MTLLibrary":              "newFunctionWithName:",
	"MTLComputePipelineState": "maxTotalThreadsPerThreadgroup threadExecutionWidth",
	"MTLBuffer":               "contents",
	"MTLCommandQueue":         "commandBuffer",
	"MTLCommandBuffer":        "computeCommandEncoder blitCommandEncoder commit waitUntilCompleted status error",
	"MTLBlitCommandEncoder":   "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size: fillBuffer:range:value: endEncoding",
	"MTLComputeCommandEncoder": "setComputePipelineState: setBuffer:offset:atIndex: setBytes:length:atIndex: " +
		"dispatchThreadgroups:threadsPerThreadgroup: endEncoding",
	"MTLDevice": "name recommendedMaxWorkingSetSize maxBufferLength newCommandQueue newBufferWithLength:options: " +
		"newBufferWithBytes:length:options: newLibraryWithSource:options:error: newComputePipelineStateWithFunction:error:",

	// These are from the headers of MPSMatrix.framework.
	"+MPSMatrixDescriptor":     "matrixDescriptorWithRows:columns:matrices:rowBytes:matrixBytes:dataType:",
	"+MPSMatrix":               "alloc",
	"+MPSMatrixMultiplication": "alloc",
	"MPSMatrix":                "initWithBuffer:offset:descriptor:",
	"MPSMatrixMultiplication": "initWithDevice:transposeLeft:transposeRight:resultRows:resultColumns:interiorColumns:alpha:beta: " +
		"setBatchSize: encodeToCommandBuffer:leftMatrix:rightMatrix:resultMatrix:",
}

// MTLCommandBufferStatus.
const notEnqueued, committed, completed, failed = 0, 2, 4, 5

// An object has the fields of every class.
type object struct {
	id    objc.ID
	class string
	refs  int
	holds []*object // released with it, or when a command buffer completes

	text   []byte  // of a string or an error; a library's source
	safe   bool    // of options: whether fast math is off
	kernel *kernel // of a function or a pipeline

	matrix  matrix  // of an MPSMatrix or its descriptor
	product product // of an MPSMatrixMultiplication

	block   host.Block // of a buffer
	seen    bool       // whether the driver knows its address
	pending int        // uses by commands that have not run
	sum     uint32     // of the bytes, while there are such uses

	status   uintptr // of a command buffer
	encoder  *object
	commands []command

	parent   *object // of an encoder, until it ends
	pipeline *object
	bound    map[uintptr]*object
	args     []byte
	argsAt   uintptr
}

type kernel struct {
	*host.Kernel
	name     string
	library  *host.Library
	shuffles bool
}

type command struct {
	buffers []*object
	run     func() error
}

// A fake is a strict Metal. It counts references, checks the order of calls, and runs a
// command buffer on the host only when it is waited for, or by chance when it is polled.
type fake struct {
	t       *testing.T
	library *host.Library
	rand    *rand.Rand
	objects map[objc.ID]*object
	lastID  objc.ID
	pool    []*object
	inPool  bool
	queue   []*object // committed command buffers
	sent    map[string]int

	noDefault, noDevices, neverPolls  bool
	compileError, runError            string
	workingSet, width, mostThreads    uintptr
	noMPS, unsupported, wrongProducts bool
}

func newFake(t *testing.T) *fake {
	tooltest.Program(t, host.Compiler)
	library, err := host.Load(gpu.Metal)
	if err != nil {
		t.Fatal(err)
	}
	return &fake{
		t: t, library: library, rand: rand.New(rand.NewPCG(1, 2)),
		objects: map[objc.ID]*object{}, sent: map[string]int{}, workingSet: 1 << 30, width: 32, mostThreads: gpu.Threads,
	}
}

func (f *fake) require(ok bool, format string, args ...any) {
	if !ok {
		f.t.Errorf(format, args...)
	}
}

func (f *fake) new(class string) *object {
	f.lastID += 16
	o := &object{id: f.lastID, class: class, refs: 1}
	f.objects[o.id] = o
	return o
}

func (f *fake) autoreleased(class, text string) *object {
	o := f.new(class)
	o.text = append([]byte(text), 0)
	f.pool = append(f.pool, o)
	return o
}

func (f *fake) get(id uintptr, class string) *object {
	o := f.objects[objc.ID(id)]
	if o == nil || class != "" && o.class != class {
		f.t.Fatalf("object %#x is nil, released, or no %s", id, class)
	}
	return o
}

func (f *fake) release(o *object) {
	if o.refs--; o.refs > 0 {
		return
	}
	f.require(o.parent == nil, "an encoder was released before endEncoding")
	f.require(o.class != "MTLCommandBuffer" || o.status >= completed, "a command buffer was dropped before it ran")
	delete(f.objects, o.id)
	f.letGo(o)
	if o.class == "MTLBuffer" {
		f.require(o.block.Release() == nil, "a buffer could not be unmapped")
	}
}

func (f *fake) letGo(o *object) {
	for _, held := range o.holds {
		f.release(held)
	}
	o.holds = nil
}

// isStandIn tells a buffer that is only there to be bound.
func (o *object) isStandIn() bool {
	return o.class == "MTLBuffer" && !o.seen && len(o.block.Bytes) == 16
}

// alive counts the objects of each class, and fails if one has a reference too many.
func (f *fake) alive() map[string]int {
	counts := map[string]int{}
	for _, o := range f.objects {
		if o.class[0] != '+' && !o.isStandIn() {
			counts[o.class]++
			f.require(o.refs == 1, "a %s has %d references", o.class, o.refs)
		}
	}
	return counts
}

func (f *fake) Pool(run func()) {
	f.require(!f.inPool, "pools are nested, or two goroutines are in the driver")
	f.inPool = true
	run()
	for _, o := range f.pool {
		f.release(o)
	}
	f.pool, f.inPool = nil, false
}

func (f *fake) Class(name string) objc.ID {
	if declared["+"+name] == "" || f.noMPS && strings.HasPrefix(name, "MPS") {
		return 0
	}
	return f.new("+" + name).id
}

func (f *fake) Call(function string, args ...uintptr) uintptr {
	switch {
	case function == "MPSSupportsMTLDevice":
		f.get(args[0], "MTLDevice")
		return 0xbad00 | boolean(!f.unsupported)
	case function == "MTLCopyAllDevices":
		all := f.new("NSArray")
		if !f.noDevices {
			all.holds = []*object{f.new("MTLDevice")}
		}
		return uintptr(all.id)
	case function == "MTLCreateSystemDefaultDevice" && !f.noDefault:
		return uintptr(f.new("MTLDevice").id)
	}
	return 0
}

// receive checks a message that has so many arguments, and returns its receiver.
func (f *fake) receive(to objc.ID, selector string, args int) *object {
	o := f.get(uintptr(to), "")
	if !slices.Contains(strings.Fields("retain release "+declared[o.class]), selector) || strings.Count(selector, ":")+strings.Count(selector, "range:") != args {
		f.t.Fatalf("%s has no method %s of %d arguments", o.class, selector, args)
	}
	f.require(f.inPool, "%s was sent outside an autorelease pool", selector)
	f.require(!strings.HasSuffix(o.class, "Encoder") || o.parent != nil || selector == "release", "%s was sent after endEncoding", selector)
	f.sent[selector]++
	return o
}

func (f *fake) Send(to objc.ID, selector string, args ...uintptr) uintptr {
	o := f.receive(to, selector, len(args))
	switch selector {
	case "retain":
		o.refs++
	case "release":
		f.release(o)
	case "init":
		return uintptr(to)
	case "alloc":
		return uintptr(f.new(o.class[1:]).id)
	case "count":
		return uintptr(len(o.holds))
	case "objectAtIndex:":
		return uintptr(o.holds[args[0]].id)
	case "localizedDescription":
		return uintptr(f.autoreleased("NSString", string(o.text)).id)
	case "name":
		return uintptr(f.autoreleased("NSString", "Fake M1").id)
	case "recommendedMaxWorkingSetSize":
		return f.workingSet
	case "maxBufferLength":
		return f.workingSet / 2
	case "newCommandQueue":
		return uintptr(f.new("MTLCommandQueue").id)
	case "newBufferWithLength:options:":
		return uintptr(f.buffer(args[0], args[1]).id)
	case "setFastMathEnabled:":
		o.safe = args[0] == 0
	case "setLanguageVersion:":
		f.require(args[0] == 131076, "language version %d is not 2.4", args[0])
	case "newFunctionWithName:":
		name := f.get(args[0], "NSString").text
		function := f.new("MTLFunction")
		function.kernel = f.find(string(name[:len(name)-1]), string(o.text[:len(o.text)-1]))
		return uintptr(function.id)
	case "maxTotalThreadsPerThreadgroup":
		return f.mostThreads
	case "threadExecutionWidth":
		return f.width
	default:
		if strings.Contains(o.class, "MPS") {
			return f.shaders(o, selector, args)
		}
		return f.command(o, selector, args)
	}
	return 0xbad // what is left in the register
}

func exchanges(text string) bool { return gputest.Uses(gpu.Prelude(gpu.Metal)+text, "exchange") }

// narrowLibrary has the Float32 kernels that gpu.Narrow changes.
var narrowLibrary = sync.OnceValues(func() (*host.Library, error) {
	return host.BuildAfter(gpu.Narrow, gpu.Metal, slices.DeleteFunc(host.Sources(gpu.Metal), func(s host.Source) bool {
		return !strings.Contains(s.Name, "_float32") || !exchanges(s.Text)
	}))
})

func (f *fake) find(name, source string) *kernel {
	plain, narrow := strings.CutPrefix(source, gpu.Narrow)
	k := &kernel{name: name, library: f.library, shuffles: exchanges(strings.TrimPrefix(plain, gpu.Prelude(gpu.Metal)))}
	var err error
	if narrow && k.shuffles {
		k.shuffles, plain = false, source
		k.library, err = narrowLibrary()
	}
	if err == nil {
		k.Kernel, err = k.library.Find(name, plain)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	return k
}

func (f *fake) buffer(length, options uintptr) *object {
	f.require(options == 0, "options %d are not those of shared, tracked storage", options)
	b := f.new("MTLBuffer")
	var err error
	if b.block, err = host.NewBlock(int(length)); err != nil || length == 0 {
		f.t.Fatalf("a buffer of %d bytes: %v", length, err)
	}
	return b
}

// command serves the queue, command buffers and encoders.
func (f *fake) command(o *object, selector string, args []uintptr) uintptr {
	switch selector {
	case "commandBuffer":
		f.require(len(f.queue) < 64, "the queue is full, so this call would block")
		return uintptr(f.autoreleased("MTLCommandBuffer", "").id)
	case "computeCommandEncoder", "blitCommandEncoder":
		f.require(o.status == notEnqueued && o.encoder == nil, "the command buffer is committed, or has an encoder open")
		o.encoder = f.autoreleased("MTL"+strings.ToUpper(selector[:1])+selector[1:], "")
		o.encoder.parent, o.encoder.bound = o, map[uintptr]*object{}
		return uintptr(o.encoder.id)
	case "endEncoding":
		o.parent.encoder, o.parent = nil, nil
	case "setComputePipelineState:":
		o.pipeline = f.get(args[0], "MTLComputePipelineState")
	case "setBuffer:offset:atIndex:":
		f.require(args[1] == 0 && args[2] < 31, "offset %d or index %d is out of range", args[1], args[2])
		o.bound[args[2]] = f.get(args[0], "MTLBuffer")
	case "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:":
		from, to := f.get(args[0], "MTLBuffer"), f.get(args[2], "MTLBuffer")
		f.require((args[1]|args[3]|args[4])%4 == 0, "macOS copies only multiples of 4 bytes")
		f.encode(o.parent, []*object{from, to}, func() error {
			copy(to.block.Bytes[args[3]:][:args[4]], from.block.Bytes[args[1]:][:args[4]])
			return nil
		})
	case "fillBuffer:range:value:":
		to := f.get(args[0], "MTLBuffer")
		f.require((args[1]|args[2])%4 == 0 && args[2] > 0, "macOS fills only multiples of 4 bytes")
		f.encode(o.parent, []*object{to}, func() error {
			copy(to.block.Bytes[args[1]:][:args[2]], bytes.Repeat([]byte{byte(args[3])}, int(args[2])))
			return nil
		})
	case "commit":
		f.require(o.status == notEnqueued && o.encoder == nil, "the command buffer is committed, or has an encoder open")
		o.status, f.queue = committed, append(f.queue, o)
	case "waitUntilCompleted":
		f.require(o.status != notEnqueued, "waiting for a command buffer that is not committed never ends")
		for o.status == committed {
			f.runNext()
		}
	case "status":
		if len(f.queue) > 0 && !f.neverPolls && f.rand.IntN(3) == 0 {
			f.runNext()
		}
		return o.status
	case "error":
		return uintptr(f.autoreleased("NSError", string(o.text)).id)
	}
	return 0xbad
}

func (f *fake) encode(commands *object, buffers []*object, run func() error) {
	for _, b := range buffers {
		b.refs++
		if b.pending++; b.pending == 1 {
			b.sum = crc32.ChecksumIEEE(b.block.Bytes)
		}
	}
	commands.holds = append(commands.holds, buffers...)
	commands.commands = append(commands.commands, command{buffers, run})
}

func (f *fake) runNext() {
	commands := f.queue[0]
	f.queue, commands.status = f.queue[1:], completed
	for _, c := range commands.commands {
		for _, b := range c.buffers {
			f.require(b.sum == crc32.ChecksumIEEE(b.block.Bytes), "the CPU wrote to a buffer that a command buffer held")
		}
		err := c.run()
		f.require(err == nil, "%v", err)
		for _, b := range c.buffers {
			b.pending--
			b.sum = crc32.ChecksumIEEE(b.block.Bytes)
		}
	}
	if f.runError != "" {
		commands.status, commands.text, f.runError = failed, []byte(f.runError), ""
	}
	f.letGo(commands)
}

func (f *fake) SendBytes(to objc.ID, selector string, data []byte, args ...uintptr) uintptr {
	o := f.receive(to, selector, 1+len(args))
	switch selector {
	case "stringWithCString:encoding:":
		f.require(args[0] == 4, "encoding %d is not UTF-8", args[0])
		return uintptr(f.autoreleased("NSString", string(data[:bytes.IndexByte(data, 0)])).id)
	case "newBufferWithBytes:length:options:":
		b := f.buffer(args[0], args[1])
		copy(b.block.Bytes, data[:args[0]])
		return uintptr(b.id)
	}
	f.require(args[0] <= 4096 && args[1] < 31, "length %d or index %d is out of range", args[0], args[1])
	o.args, o.argsAt = bytes.Clone(data[:args[0]]), args[1]
	delete(o.bound, o.argsAt)
	return 0xbad
}

func (f *fake) SendSizes(to objc.ID, selector string, groups, threads objc.Size) {
	o := f.receive(to, selector, 2)
	f.require(threads == objc.Size{Width: gpu.Threads, Height: 1, Depth: 1} && groups.Width > 0 && groups.Height*groups.Depth == 1,
		"cannot dispatch %v groups of %v", groups, threads)
	kernel, args := o.pipeline.kernel, o.args
	f.require(int(o.argsAt) == kernel.Buffers, "the arguments are bound at %d, not %d", o.argsAt, kernel.Buffers)
	f.require(!kernel.shuffles || f.width >= 32, "%s shuffles among 32 threads, and %d run at a time", kernel.name, f.width)
	var buffers []*object
	var addresses []unsafe.Pointer
	for _, index := range slices.Sorted(maps.Keys(o.bound))[:kernel.Buffers] {
		f.require(!slices.Contains(buffers, o.bound[index]), "argument %d of %s is the buffer of an earlier one", index, kernel.name)
		buffers, addresses = append(buffers, o.bound[index]), append(addresses, o.bound[index].block.Address())
	}
	f.encode(o.parent, buffers, func() error { return kernel.library.Run(kernel.Kernel, int(groups.Width), addresses, args) })
}

var comment = regexp.MustCompile(`//.*`)

func (f *fake) SendForError(to objc.ID, selector string, args ...uintptr) (result, failure objc.ID) {
	f.receive(to, selector, len(args)+1)
	if selector == "newComputePipelineStateWithFunction:error:" {
		pipeline := f.new("MTLComputePipelineState")
		pipeline.kernel = f.get(args[0], "MTLFunction").kernel
		return pipeline.id, 0
	}
	f.require(f.get(args[1], "MTLCompileOptions").safe, "fast math is on")
	if f.compileError != "" {
		return 0, f.autoreleased("NSError", f.compileError).id
	}
	library := f.new("MTLLibrary")
	library.text = f.get(args[0], "NSString").text
	f.require(!bytes.Contains(comment.ReplaceAll(library.text, nil), []byte("long long")), "Metal has no long long")
	return library.id, f.autoreleased("NSError", "warning: unused variable").id
}

func (f *fake) SendForPointer(to objc.ID, selector string) unsafe.Pointer {
	o := f.receive(to, selector, 0)
	if selector == "contents" {
		o.seen = true
		return o.block.Address()
	}
	return unsafe.Pointer(&o.text[0])
}
