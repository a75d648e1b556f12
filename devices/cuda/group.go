//go:build cuda

package cuda

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include "group.h"

static GroupGetUniqueId getUniqueId;
static GroupCommInitRank commInitRank;
static GroupAllReduce allReduce;
static GroupGetErrorString getErrorString;

static int groupLoad(void) {
	void *library = dlopen("libnccl.so.2", RTLD_NOW);
	if (library == NULL) return 0;
	getUniqueId = (GroupGetUniqueId)dlsym(library, "ncclGetUniqueId");
	commInitRank = (GroupCommInitRank)dlsym(library, "ncclCommInitRank");
	allReduce = (GroupAllReduce)dlsym(library, "ncclAllReduce");
	getErrorString = (GroupGetErrorString)dlsym(library, "ncclGetErrorString");
	return getUniqueId && commInitRank && allReduce && getErrorString;
}

static int groupNew(GroupName *name) { return getUniqueId(name); }

static int groupJoin(uintptr_t *comm, int size, GroupName *name, int rank) { return commInitRank((void **)comm, size, *name, rank); }

static int groupAdd(uintptr_t address, size_t count, int type, uintptr_t comm, uintptr_t stream) {
	return allReduce((const void *)address, (void *)address, count, type, groupSum, (void *)comm, (void *)stream);
}

static const char *groupError(int result) { return getErrorString(result); }
*/
import "C"

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
)

var hasNCCL = sync.OnceValue(func() bool { return C.groupLoad() != 0 })

// nccl makes a call on a thread that has the context, which is how NCCL knows the GPU.
func (d *driver) nccl(what string, call func() C.int) error {
	return d.do(what, func() error {
		if result := call(); result != C.groupSuccess {
			return errors.New("NCCL: " + C.GoString(C.groupError(result)))
		}
		return nil
	})
}

func (d *driver) NewGroup() ([]byte, error) {
	if !hasNCCL() {
		return nil, devices.ErrDeclined
	}
	var name C.GroupName
	err := d.nccl("naming a group", func() C.int { return C.groupNew(&name) })
	return C.GoBytes(unsafe.Pointer(&name), C.sizeof_GroupName), err
}

func (d *driver) JoinGroup(name []byte, rank, size int) error {
	var comm C.uintptr_t
	err := d.nccl("joining the other GPUs", func() C.int {
		return C.groupJoin(&comm, C.int(size), (*C.GroupName)(unsafe.Pointer(&name[0])), C.int(rank))
	})
	d.group = uintptr(comm)
	return err
}

// SumOverGroup uses the driver's one stream, so the sum is in order with the kernels.
func (d *driver) SumOverGroup(v devices.View) error {
	dtype := C.int(C.groupFloat32)
	if v.DType == devices.Float64 {
		dtype = C.groupFloat64
	}
	return d.nccl("adding over the GPUs", func() C.int {
		return C.groupAdd(address(&v), C.size_t(v.Len()), dtype, C.uintptr_t(d.group), handle(&d.stream))
	})
}
