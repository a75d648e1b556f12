package engine

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// An OpStat totals the calls of one operation.
type OpStat struct {
	Name  string // a gradient rule's work counts as "MatMul backward"
	Calls int
	Time  time.Duration
	Bytes int64 // allocated
}

type profile struct {
	sync.Mutex
	stats map[profileKey]*OpStat
}

type profileKey struct{ name, backwardOf string }

var profiling atomic.Pointer[profile]

// Profile times every operation until stop, which returns the costliest first. On a
// device with a queue, each operation then waits for its own work.
func Profile() (stop func() []OpStat) {
	p := &profile{stats: map[profileKey]*OpStat{}}
	profiling.Store(p)
	return func() []OpStat {
		profiling.CompareAndSwap(p, nil)
		p.Lock()
		defer p.Unlock()
		var stats []OpStat
		for _, s := range p.stats {
			stats = append(stats, *s)
		}
		slices.SortFunc(stats, func(a, b OpStat) int { return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name)) })
		return stats
	}
}

// settle waits for the queued work that makes v, so that its time can be counted.
func (op *Op) settle(v *Value) {
	if v.Dev.Queued {
		op.Check(v.Dev.Backend.Wait())
	}
}

func (p *profile) add(op *Op) {
	if op.local != nil && op.local.backwardOf != "" {
		p.count(profileKey{backwardOf: op.local.backwardOf}, 0, time.Since(op.began), op.allocated)
	} else {
		p.count(profileKey{name: op.Name}, 1, time.Since(op.began), op.allocated)
	}
}

func (p *profile) count(key profileKey, calls int, took time.Duration, bytes int64) {
	p.Lock()
	defer p.Unlock()
	s := p.stats[key]
	if s == nil {
		s = &OpStat{Name: cmp.Or(key.name, key.backwardOf+" backward")}
		p.stats[key] = s
	}
	s.Calls += calls
	s.Time += took
	s.Bytes += bytes
}
