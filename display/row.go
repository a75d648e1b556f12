package display

import (
	"slices"
	"sync"

	"github.com/petermattis/goid"

	"github.com/gradbook/gradbook/display/internal/chart"
	"github.com/gradbook/gradbook/internal/show/live"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
)

// maxTiles is the most members of one output. A longer row goes on in another.
const maxTiles = 32

// A row is a call of Row that has not returned.
type row struct {
	job       *task.Job
	goroutine int64

	mu    sync.Mutex
	strip *strip
}

// A strip is one output of a row.
type strip struct {
	view *live.View

	mu      sync.Mutex
	members []func(final bool) chart.Tile
}

var rows struct {
	sync.Mutex
	open []*row
}

// Row puts the figures and curves that f makes side by side, with what it passes to [Show]
// and [HTML]. They shrink and then wrap in a narrow window. The curves stay live after f
// has returned:
//
//	var loss, accuracy *display.Curve
//	display.Row(func() { loss, accuracy = display.NewCurve("loss"), display.NewCurve("accuracy") })
//
// In a compiled program, Row only calls f.
func Row(f func()) {
	if f == nil {
		misuse("Row", "the function is nil")
	}
	r := &row{job: live.Job(), goroutine: goid.Get()}
	if outer := openRow(); r.job == nil || outer != nil && outer.goroutine == r.goroutine {
		f()
		return
	}
	rows.Lock()
	rows.open = append(rows.open, r)
	rows.Unlock()
	defer func() {
		rows.Lock()
		defer rows.Unlock()
		rows.open = slices.DeleteFunc(rows.open, func(other *row) bool { return other == r })
	}()
	f()
}

// openRow returns the calling goroutine's row, else the latest of its cell, else nil.
func openRow() (found *row) {
	job, id := live.Job(), goid.Get()
	rows.Lock()
	defer rows.Unlock()
	for _, r := range rows.open {
		if r.goroutine == id {
			return r
		}
		if r.job == job {
			found = r
		}
	}
	return found
}

// emit shows a finished output, in the open row if there is one.
func emit(t chart.Tile) {
	if r := openRow(); r != nil {
		r.add(func(bool) chart.Tile { return t })
	} else {
		live.Display(t.Bundle)
	}
}

// add returns the view that must be told when the member changes.
func (r *row) add(member func(final bool) chart.Tile) *live.View {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.strip; s != nil && s.extend(member) {
		s.view.Changed()
		return s.view
	}
	s := new(strip)
	s.extend(member)
	s.view = live.Show(s.draw)
	r.strip = s
	return s.view
}

func (s *strip) extend(member func(final bool) chart.Tile) (room bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if room = len(s.members) < maxTiles; room {
		s.members = append(s.members, member)
	}
	return room
}

func (s *strip) draw(final bool) output.Bundle {
	s.mu.Lock()
	members := s.members
	s.mu.Unlock()
	tiles := make([]chart.Tile, len(members))
	for i, member := range members {
		tiles[i] = member(final)
	}
	return chart.Row(tiles, final)
}
