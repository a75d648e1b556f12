package kernel

import (
	"context"
	"sync"
	"time"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel/wire"
)

const (
	// tick is how long output gathers before it is sent.
	tick = 40 * time.Millisecond
	// noticeGap is the least time between two notices of a cut while a cell runs.
	noticeGap = 2 * time.Second
)

// A sink sends the output of one execute request, batched and paced. Goroutines
// that outlive the cell go on writing to it.
type sink struct {
	server     *Server
	ctx        context.Context // ends with the cell, or when it is interrupted
	parent     *wire.Message
	silent     bool
	allowStdin bool

	flushing sync.Mutex // held while older output than the backlog's is being sent

	mu         sync.Mutex
	backlog    backlog
	scheduled  bool
	finished   bool
	lastNotice time.Time
}

func (s *Server) newSink(ctx context.Context, parent *wire.Message, silent, allowStdin bool) *sink {
	return &sink{server: s, ctx: ctx, parent: parent, silent: silent, allowStdin: allowStdin}
}

func (k *sink) Stream(name, text string) {
	if k.silent || text == "" {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.backlog.addText(name, text)
	k.schedule()
}

// Display waits while the backlog is full: unlike text, pictures are paced and not
// cut, unless the cell is interrupted.
func (k *sink) Display(id string, b output.Bundle) {
	if k.silent {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for k.backlog.full() {
		if k.server.life.Err() != nil || !k.finished && k.ctx.Err() != nil {
			k.backlog.cutDisplays++
			return
		}
		k.mu.Unlock()
		time.Sleep(tick)
		k.mu.Lock()
	}
	k.backlog.addDisplay(id, b)
	k.schedule()
}

func (k *sink) Update(id string, b output.Bundle) {
	if k.silent || id == "" {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.backlog.addUpdate(id, b)
	k.schedule()
}

// schedule arranges for pump to run. The caller holds mu.
func (k *sink) schedule() {
	if !k.scheduled && k.server.life.Err() == nil {
		k.scheduled = true
		time.AfterFunc(tick, k.pump)
	}
}

// pump sends as much of the backlog as the limits allow.
func (k *sink) pump() {
	k.flushing.Lock()
	defer k.flushing.Unlock()
	for more := true; more; {
		var it *item
		if it, more = k.take(); it != nil {
			k.send(it)
		}
	}
}

// take returns the next item that may go now, and whether others wait behind it.
// If none may go yet, it schedules another pump.
func (k *sink) take() (it *item, more bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.scheduled = false
	cut := k.backlog.hasCut()
	if !cut && len(k.backlog.items) == 0 {
		return nil, false
	}
	if !k.hasRoom() || cut && time.Since(k.lastNotice) < noticeGap {
		k.schedule()
		return nil, false
	}
	if cut {
		k.lastNotice = time.Now()
	}
	it = k.backlog.next(false)
	k.scheduled = it != nil && len(k.backlog.items) > 0 // this pump goes on
	return it, k.scheduled
}

func (k *sink) hasRoom() bool { return k.server.budget.allows() && !k.server.iopub.Congested() }

func (k *sink) send(it *item) {
	size := k.server.publish(it.kind, k.parent, it.content())
	if it.kind != "stream" {
		size = 0
	}
	k.server.budget.spend(size)
}

// flush returns when all that was written before the call has been sent. An
// interrupt cuts that short.
func (k *sink) flush() {
	k.flushing.Lock()
	defer k.flushing.Unlock()
	k.mu.Lock()
	due := k.backlog
	k.backlog = backlog{}
	k.mu.Unlock()

	for hurry := false; len(due.items) > 0 || due.hasCut(); {
		switch {
		case hurry || k.hasRoom():
			k.send(due.next(true))
		case k.ctx.Err() != nil:
			due.cutAll()
			hurry = true
		default:
			time.Sleep(tick / 4)
		}
	}
}

// finish ends the cell's output. It precedes the reply, because clients wait only
// a moment for the idle status once they have that.
func (k *sink) finish() {
	k.flush()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.finished = true
}
