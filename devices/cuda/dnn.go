//go:build cuda

package cuda

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include "dnn.h"

#define FIELD(type, ours, theirs) type ours;
static struct { DNN_FUNCTIONS(FIELD) } dnn;

static const char *dnnProblem(void) {
	static char text[1024];
	snprintf(text, sizeof text, "%s", dlerror());
	return text;
}

// dnnBeside opens a file by its path from the folder of the library that has a function.
static void *dnnBeside(void *function, const char *file) {
	Dl_info found;
	char path[4096];
	const char *slash = dladdr(function, &found) ? strrchr(found.dli_fname, '/') : NULL;
	snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - found.dli_fname) : 0, slash ? found.dli_fname : "", file);
	return dlopen(path, RTLD_NOW);
}

// dnnLoad returns what is wrong, or NULL. libcudnn passes each call on to one of its parts, and
// ends the process if it cannot load that, so they are loaded here first, from its own folder.
static const char *dnnLoad(void) {
	void *library = dlopen("libcudnn.so.9", RTLD_NOW);
	if (library == NULL) {
		// conda keeps it in lib, and the toolkit in targets/MACHINE/lib.
		const char *problem = dnnProblem();
		library = dnnBeside(dlsym(RTLD_DEFAULT, "nvrtcVersion"), "../../../lib/libcudnn.so.9");
		if (library == NULL) return problem;
	}
#define FIND(type, ours, theirs) if ((dnn.ours = (type)dlsym(library, #theirs)) == NULL) return dnnProblem();
	DNN_FUNCTIONS(FIND)
	const char *parts[] = {"libcudnn_graph.so.9", "libcudnn_ops.so.9", "libcudnn_cnn.so.9"};
	for (int i = 0; i < 3; i++) {
		if (dnnBeside((void *)dnn.version, parts[i]) == NULL) return dnnProblem();
	}
	return NULL;
}

static size_t dnnCUDAVersion(void) { return dnn.cudaVersion(); }
static const char *dnnError(int status) { return dnn.errorString(status); }

#define TRY(call) do { int status = (call); if (status != dnnSuccess) return status; } while (0)

static int dnnStart(uintptr_t *handle, uintptr_t stream) {
	TRY(dnn.create((void **)handle));
	return dnn.setStream((void *)*handle, (void *)stream);
}

enum { passForward, passInput, passWeight };

// A DnnShape has the sizes of x, weight and y, each of that rank.
typedef struct {
	int dtype, compute, math, rank, groups;
	int x[5], weight[5], y[5], padding[3], stride[3], dilation[3];
} DnnShape;

typedef struct {
	uintptr_t handle, x, weight, y, window;
	int pass, wide, algorithm;
	size_t workspace;
} DnnPlan;

static int dnnDense(uintptr_t *tensor, int type, int rank, const int *sizes) {
	int strides[5];
	for (int i = rank - 1; i >= 0; i--) strides[i] = i == rank - 1 ? 1 : strides[i + 1] * sizes[i + 1];
	TRY(dnn.createTensor((void **)tensor));
	return dnn.setTensor((void *)*tensor, type, rank, sizes, strides);
}

static int dnnDescribe(DnnPlan *p, DnnShape *s) {
	TRY(dnnDense(&p->x, s->dtype, s->rank, s->x));
	TRY(dnnDense(&p->y, s->dtype, s->rank, s->y));
	TRY(dnn.createFilter((void **)&p->weight));
	TRY(dnn.setFilter((void *)p->weight, s->dtype, dnnChannelsFirst, s->rank, s->weight));
	TRY(dnn.createWindow((void **)&p->window));
	TRY(dnn.setWindow((void *)p->window, s->rank - 2, s->padding, s->stride, s->dilation, dnnCrossCorrelation, s->compute));
	TRY(dnn.setGroups((void *)p->window, s->groups));
	return dnn.setMath((void *)p->window, s->math);
}

static void dnnRelease(DnnPlan p) {
	if (p.x) dnn.destroyTensor((void *)p.x);
	if (p.y) dnn.destroyTensor((void *)p.y);
	if (p.weight) dnn.destroyFilter((void *)p.weight);
	if (p.window) dnn.destroyWindow((void *)p.window);
}

// Of x, weight and y, these give the one that a pass takes first, takes second, and writes.
#define FIRST(p, x, weight, y) ((void *)((p).pass == passInput ? (weight) : (x)))
#define SECOND(p, x, weight, y) ((void *)((p).pass == passForward ? (weight) : (y)))
#define RESULT(p, x, weight, y) ((void *)((p).pass == passForward ? (y) : (p).pass == passInput ? (x) : (weight)))
#define PROBLEM(p) (void *)(p).handle, FIRST(p, (p).x, (p).weight, (p).y), SECOND(p, (p).x, (p).weight, (p).y), \
	(void *)(p).window, RESULT(p, (p).x, (p).weight, (p).y)
#define OF_PASS(p, name) ((p).pass == passForward ? dnn.name##Forward : (p).pass == passInput ? dnn.name##Input : dnn.name##Weight)

static int dnnPropose(DnnPlan p, DnnChoice *choices, int most, int *count) { return OF_PASS(p, propose)(PROBLEM(p), most, count, choices); }

// dnnChoose sets the math again, so that no proposal can have changed it.
static int dnnChoose(DnnPlan *p, int algorithm, int math) {
	p->algorithm = algorithm;
	TRY(dnn.setMath((void *)p->window, math));
	return OF_PASS(*p, size)(PROBLEM(*p), algorithm, &p->workspace);
}

static int dnnRun(uintptr_t context, DnnPlan p, uintptr_t x, uintptr_t weight, uintptr_t y, uintptr_t workspace) {
	static const float narrow[] = {0, 1};
	static const double wide[] = {0, 1};
	const void *zero = p.wide ? (const void *)&wide[0] : &narrow[0], *one = p.wide ? (const void *)&wide[1] : &narrow[1];
	if (cuCtxSetCurrent((CUcontext)context) != CUDA_SUCCESS) return -1;
	return OF_PASS(p, run)((void *)p.handle, one, FIRST(p, p.x, p.weight, p.y), FIRST(p, x, weight, y),
		SECOND(p, p.x, p.weight, p.y), SECOND(p, x, weight, y), (void *)p.window, p.algorithm,
		(void *)workspace, p.workspace, zero, RESULT(p, p.x, p.weight, p.y), RESULT(p, x, weight, y));
}
*/
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
)

var loadDNN = sync.OnceValue(findDNN)

func findDNN() error {
	if problem := C.dnnLoad(); problem != nil {
		return errors.New(C.GoString(problem))
	}
	// It would look for the other toolkit's cuBLAS, and end the process without that.
	if theirs, ours := int(C.dnnCUDAVersion())/1000, C.CUDA_VERSION/1000; theirs != ours {
		return fmt.Errorf("its libcudnn.so.9 is for CUDA %d, and this binary for CUDA %d", theirs, ours)
	}
	return nil
}

// dnnPasses gives the algorithms of each pass that may be used. Of the others, some add in an
// order that varies, and some go through transforms of large tiles, which lose digits.
var dnnPasses = [...]struct {
	number     C.int
	algorithms []C.int
}{
	gpu.Forward:    {C.passForward, []C.int{C.dnnForwardPrecomputed, C.dnnForwardImplicit, C.dnnForwardUnfolded, C.dnnForwardWinograd}},
	gpu.InputGrad:  {C.passInput, []C.int{C.dnnInputOrdered, C.dnnInputWinograd}},
	gpu.WeightGrad: {C.passWeight, []C.int{C.dnnWeightOrdered}},
}

func dnnResult(what string, status C.int) error {
	switch {
	case status == C.dnnSuccess:
		return nil
	case status == C.dnnDeviceAllocFailed:
		return fmt.Errorf("%s: %w", what, devices.ErrOutOfMemory)
	case status/1000 == C.dnnNotSupported/1000:
		return devices.ErrDeclined
	}
	return fmt.Errorf("%s gave %s (%d)", what, C.GoString(C.dnnError(status)), int(status))
}

func dnnShape(c *gpu.Convolution) C.DnnShape {
	s := C.DnnShape{dtype: C.dnnFloat32, compute: C.dnnFloat32, math: C.dnnPlainMath, groups: C.int(c.Groups)}
	switch {
	case c.DType == devices.Float16:
		s.dtype, s.math = C.dnnFloat16, C.dnnTensorMath
	case c.DType == devices.BFloat16:
		s.dtype, s.math = C.dnnBFloat16, C.dnnTensorMath
	case c.DType == devices.Float64:
		s.dtype, s.compute, s.math = C.dnnFloat64, C.dnnFloat64, C.dnnDefaultMath
	case c.TF32:
		s.math = C.dnnDefaultMath
	}
	s.x[0], s.x[1] = C.int(c.Images), C.int(c.Groups*c.Ins)
	s.y[0], s.y[1] = C.int(c.Images), C.int(c.Groups*c.Outs)
	s.weight[0], s.weight[1] = s.y[1], C.int(c.Ins)
	axes := max(c.Axes, 2) // cuDNN takes a line as an image of one row
	s.rank = C.int(2 + axes)
	for i := range axes {
		from := 3 - axes + i
		s.x[2+i], s.weight[2+i], s.y[2+i] = C.int(c.In[from]), C.int(c.Taps[from]), C.int(c.Out[from])
		s.padding[i], s.stride[i], s.dilation[i] = C.int(c.Padding[from]), C.int(c.Stride[from]), C.int(c.Dilation[from])
	}
	return s
}

// A dnnPlan is cuDNN's descriptors of a convolution, and an algorithm.
type dnnPlan struct {
	context C.uintptr_t
	plan    C.DnnPlan
}

// PlanConv implements gpu.Convolver. cuDNN starts here, since that is slow and takes memory.
func (d *driver) PlanConv(c *gpu.Convolution, maxWorkspace int) (gpu.ConvPlan, error) {
	plan, shape := C.DnnPlan{pass: dnnPasses[c.Pass].number}, dnnShape(c)
	if c.DType == devices.Float64 {
		plan.wide = 1
	}
	err := d.withContext(func() error {
		if d.dnn == 0 {
			var started C.uintptr_t
			if err := dnnResult("starting", C.dnnStart(&started, handle(&d.stream))); err != nil {
				return err
			}
			d.dnn = uintptr(started)
		}
		plan.handle = C.uintptr_t(d.dnn)
		if err := dnnResult("describing a convolution", C.dnnDescribe(&plan, &shape)); err != nil {
			return err
		}
		return choose(&plan, shape.math, dnnPasses[c.Pass].algorithms, maxWorkspace)
	})
	if err != nil {
		C.dnnRelease(plan)
		return nil, err
	}
	return &dnnPlan{handle(&d.context), plan}, nil
}

// choose takes the first of cuDNN's proposals that is allowed and fits. They come from its
// heuristics and not from timing, so that each run makes the same choice.
func choose(plan *C.DnnPlan, math C.int, allowed []C.int, maxWorkspace int) error {
	var choices [32]C.DnnChoice
	var count C.int
	if err := dnnResult("choosing an algorithm", C.dnnPropose(*plan, &choices[0], C.int(len(choices)), &count)); err != nil {
		return err
	}
	for _, c := range choices[:count] {
		if c.status != C.dnnSuccess || c.determinism != C.dnnDeterministic || !slices.Contains(allowed, c.algorithm) {
			continue
		}
		if C.dnnChoose(plan, c.algorithm, math) == C.dnnSuccess && plan.workspace <= C.size_t(maxWorkspace) {
			return nil
		}
	}
	return devices.ErrDeclined
}

func (p *dnnPlan) Workspace() int { return int(p.plan.workspace) }

func (p *dnnPlan) Release() { C.dnnRelease(p.plan) }

func (p *dnnPlan) Run(x, weight, y *devices.View, workspace devices.Memory) error {
	return dnnResult("a convolution", C.dnnRun(p.context, p.plan, address(x), address(weight), address(y), C.uintptr_t(workspace)))
}

func address(v *devices.View) C.uintptr_t {
	return C.uintptr_t(v.Mem) + C.uintptr_t(v.Offset*v.DType.Size())
}
