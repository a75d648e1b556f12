// Package lifetime is the interpreter's view of the tensor runtime: it marks the ends
// of cells, keeps what notebook code stores, and reports who holds what. It is not
// public API. Any goroutine may call any function.
package lifetime

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/task"
)

type (
	// Released counts the Bytes and Buffers that were released.
	Released = engine.Released
	// A Holding is one tensor that a value holds.
	Holding = engine.Holding
	// A Holder is a Name, and the Bytes that can be reached through it.
	Holder = engine.Holder
	// An OpStat totals the calls of one operation.
	OpStat = engine.OpStat
	// Stats holds the Live, Peak and Cached bytes, and the Limit.
	Stats = engine.Stats
)

// Configure applies GRADBOOK_DEVICE and GRADBOOK_MEMORY_LIMIT. It reports a bad
// value, and uses the built-in default in its place.
func Configure() error { return engine.Configure() }

// Sweep releases every tensor and tape that the program can no longer reach. It
// runs Go's collector, unless none is alive.
func Sweep() Released { return engine.Sweep() }

var cellStart atomic.Pointer[Released]

// BeginCell marks the start of a cell.
func BeginCell() {
	start := engine.Freed()
	cellStart.Store(&start)
}

// EndCell sweeps, computes what is pending, and gives surplus cached memory back to the system.
// It returns all that was released since BeginCell.
func EndCell() Released {
	swept := engine.SweepUnlessIdle()
	for pause := 250 * time.Microsecond; stillLeaving(!swept || pause > longestPause); pause *= 2 {
		time.Sleep(pause)
		engine.Sweep()
	}
	engine.ComputeAll()
	engine.TrimCaches()
	return cmp.Or(cellStart.Load(), &Released{}).Since()
}

// Reset waits for the devices, releases everything, empties the caches, and restores
// the seed, the device and the limit that a session starts with.
func Reset() { engine.Reset(engine.Settings{}) }

// Keep hands the tensors, tapes and gradients that can be reached from v to the cell.
// It returns at once when no Scope is open on c, the caller's own context. If v holds
// something opaque or is very large, the open Scopes instead hand over all that they
// own when they end, for a sweep to judge.
func Keep(c *task.Context, v any) { engine.KeepIn(c, 0, v) }

// Innermost returns a number that names the innermost Scope open on c, the caller's own
// context, and no other ever. It is 0 if none is open.
func Innermost(c *task.Context) uint64 { return engine.Innermost(c) }

// KeepIn is Keep, but if the Scope with that number is still open on c, the tensors move
// only from deeper Scopes to that one.
func KeepIn(c *task.Context, scope uint64, v any) { engine.KeepIn(c, scope, v) }

// InScope reports whether a Scope is open on c, the caller's own context.
func InScope(c *task.Context) bool { return engine.Innermost(c) != 0 }

// Abandon closes the Scopes that are open on c. Called from another goroutine, because
// c's is stuck, it also closes the tapes that c opened, and the stuck goroutine may
// safely wake later. Called by c's own goroutine as it ends, it leaves the tapes to
// the sweep, since a later cell may use one.
func Abandon(c *task.Context) { engine.Abandon(c) }

// Holdings lists the tensors that can be reached from v, and what its tapes have
// saved. The bytes of a shared buffer are counted in the first Holding that uses it.
// It reads maps, so no goroutine may be writing one in v.
func Holdings(v any) []Holding { return engine.Holdings(v) }

// Usage is the state of memory.
type Usage struct {
	Stats   // over all devices, with the default device's Limit
	Buffers int
	Devices []DeviceUsage // in the order that they were opened
	Cells   []CellUsage   // by rising number
}

// DeviceUsage is the state of memory on one device.
type DeviceUsage struct {
	Name string
	Stats
}

// CellUsage is the live memory that one cell made. Cell 0 stands for compiled code
// that ran for no cell.
type CellUsage struct {
	Cell int
	Live int64
}

// Report returns the state of memory.
func Report() Usage {
	var u Usage
	u.Stats, u.Buffers = engine.Memory()
	engine.EachDevice(func(name string, s Stats) { u.Devices = append(u.Devices, DeviceUsage{name, s}) })
	for cell, bytes := range engine.LiveByCell() {
		u.Cells = append(u.Cells, CellUsage{cell, bytes})
	}
	slices.SortFunc(u.Cells, func(a, b CellUsage) int { return a.Cell - b.Cell })
	return u
}

// SetHolders tells out-of-memory errors how to name what holds the memory. The
// goroutine whose allocation failed calls f, which may call Holdings.
func SetHolders(f func() []Holder) {
	engine.EditNotebook(func(n *engine.Notebook) { n.Holders = f })
}

// SetRelief names the last resort of an allocation that has swept and still finds no room.
// Its goroutine calls f with the bytes that are lacking, or 0 if that is unknown, and tries
// again for as long as f reports that it has given something up. F must make no tensor. It
// is not asked for more than the whole limit. Nil clears it.
func SetRelief(f func(short int64) bool) {
	engine.EditNotebook(func(n *engine.Notebook) { n.Relieve = f })
}

// Profile times every operation until stop, which returns the costliest first.
func Profile() (stop func() []OpStat) { return engine.Profile() }

// DefaultDevice returns the name of the device on which new tensors are made.
func DefaultDevice() string { return engine.Default().Name }

// Size formats a number of bytes as the runtime's messages do: "64.0 MiB".
func Size(bytes int64) string { return engine.Size(bytes) }
