//go:build (linux || darwin) && (amd64 || arm64)

package mpi

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/gradbook/gradbook/internal/ranks"
)

const (
	threadFunneled = 1
	alarmTag       = 1
	// piece is the most bytes of one call, whose count is a C int.
	piece = 1 << 30
)

// A link makes only calls that do not block, so that it never spins where a cell could compute.
type link struct {
	*library
	pause      func()
	yield      uintptr // sched_yield
	rank, size int32

	// MPI writes to these.
	request uintptr
	flag    int32
	status  [8]uint64
}

// Open is a ranks.Opener. It refuses a library that sees other ranks than the launcher started.
func Open(pause func()) (ranks.Link, error) {
	launch := ranks.Launched()
	cure := fmt.Sprintf("load the launcher's own MPI, or name its libmpi in %s; to run separate copies, set that to none", ranks.Variable)
	lib, err := find(launch)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, cure)
	}
	defer keepSignals()()
	l := &link{library: lib, pause: pause}
	if l.yield, err = purego.Dlsym(purego.RTLD_DEFAULT, "sched_yield"); err != nil {
		return nil, err
	}
	l.call("Init_thread", 0, 0, threadFunneled, uintptr(unsafe.Pointer(&l.flag)))
	l.call("Comm_set_errhandler", l.world, l.errorsReturn)
	l.call("Comm_rank", l.world, uintptr(unsafe.Pointer(&l.rank)))
	l.call("Comm_size", l.world, uintptr(unsafe.Pointer(&l.size)))
	if l.err != nil {
		return nil, l.err
	}
	if l.Rank() != launch.Rank || launch.Size != 0 && l.Size() != launch.Size {
		return nil, fmt.Errorf("%s takes this process for rank %d of %d, which is not what the launcher started (see %s); under srun try --mpi=pmix or --mpi=pmi2, or %s",
			l.path, l.rank, l.size, launch.By, cure)
	}
	// If a program that a cell starts held the launcher's connection, a rank's end would go unseen.
	if fd, err := strconv.Atoi(os.Getenv("PMI_FD")); err == nil {
		syscall.CloseOnExec(fd)
	}
	return l, nil
}

func (l *link) Rank() int  { return int(l.rank) }
func (l *link) Size() int  { return int(l.size) }
func (l *link) Err() error { return l.err }

func (l *link) Close() {
	l.call("Finalize")
	finalized.Store(l.err == nil)
}

var finalized atomic.Bool

// Exit ends the process as C does, if a link has been closed, and otherwise returns. MPICH takes
// leave of its launcher only in an atexit function, and without that the launcher kills every rank.
func Exit() {
	if !finalized.Load() {
		return
	}
	if exit, err := purego.Dlsym(purego.RTLD_DEFAULT, "exit"); err == nil {
		purego.SyscallN(exit, 0)
	}
}

// await finishes the request, which uses data.
func (l *link) await(data []byte) {
	for {
		l.call("Test", uintptr(unsafe.Pointer(&l.request)), uintptr(unsafe.Pointer(&l.flag)), uintptr(unsafe.Pointer(&l.status)))
		if l.flag != 0 || l.err != nil {
			runtime.KeepAlive(data)
			return
		}
		purego.SyscallN(l.yield) // the awaited rank may need this CPU
		l.pause()
	}
}

func (l *link) reduce(data []byte, of ranks.Number, op uintptr) {
	for part := range slices.Chunk(data, piece) {
		l.call("Iallreduce", l.inPlace, uintptr(unsafe.Pointer(&part[0])), uintptr(len(part)/of.Size()), l.numbers[of], op, l.world, uintptr(unsafe.Pointer(&l.request)))
		l.await(part)
	}
}

func (l *link) Sum(data []byte, of ranks.Number) { l.reduce(data, of, l.sum) }
func (l *link) Max(data []int64)                 { l.reduce(ranks.Bytes(data), ranks.Int64, l.max) }

func (l *link) Broadcast(data []byte, from int) {
	for part := range slices.Chunk(data, piece) {
		l.call("Ibcast", uintptr(unsafe.Pointer(&part[0])), uintptr(len(part)), l.byte, uintptr(from), l.world, uintptr(unsafe.Pointer(&l.request)))
		l.await(part)
	}
}

func (l *link) Gather(all []byte) {
	l.call("Iallgather", l.inPlace, 0, l.byte, uintptr(unsafe.Pointer(&all[0])), uintptr(len(all)/l.Size()), l.byte, l.world, uintptr(unsafe.Pointer(&l.request)))
	l.await(all)
}

func (l *link) Alarm() {
	var request uintptr // the link's own is in use
	for rank := range l.size {
		if rank != l.rank {
			l.call("Isend", 0, 0, l.byte, uintptr(rank), alarmTag, l.world, uintptr(unsafe.Pointer(&request)))
			l.call("Request_free", uintptr(unsafe.Pointer(&request)))
		}
	}
}

func (l *link) Alarmed() bool {
	l.call("Iprobe", l.anySource, alarmTag, l.world, uintptr(unsafe.Pointer(&l.flag)), uintptr(unsafe.Pointer(&l.status)))
	return l.err == nil && l.flag != 0
}

func (l *link) Silence(from int) {
	l.call("Recv", 0, 0, l.byte, uintptr(from), alarmTag, l.world, uintptr(unsafe.Pointer(&l.status)))
}
