package engine

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
)

// An OpStat totals the calls of one operation. A gradient's work counts as "MatMul backward".
// Operations that ran as one kernel have a row such as "fused: Mul, Add, Sum" for its time.
type OpStat struct {
	Name  string
	Calls int
	Time  time.Duration
	Bytes int64 // allocated
}

type profile struct {
	sync.Mutex
	stats map[label]*OpStat
}

// A label is the row of a profile that some work belongs to.
type label struct {
	name     string
	backward bool
}

func (l label) String() string {
	if l.backward {
		return l.name + " backward"
	}
	return l.name
}

// Profile times every operation until stop, which returns the costliest first. On a
// device with a queue, each operation then waits for its own work.
func Profile() (stop func() []OpStat) {
	p := &profile{stats: map[label]*OpStat{}}
	rt.profile.Store(p)
	return func() []OpStat {
		rt.profile.CompareAndSwap(p, nil)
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

func (c *Call) label() label {
	if c.local != nil && c.local.backwardOf != "" {
		return label{c.local.backwardOf, true}
	}
	return label{name: c.Name}
}

// calls is 0 for the parts of a gradient, which is counted once.
func (c *Call) calls() int {
	if c.label().backward {
		return 0
	}
	return 1
}

// pause stops the call's clock while work that has its own row runs.
func (c *Call) pause() (resume func()) {
	paused := time.Now()
	return func() { c.began = c.began.Add(time.Since(paused)) }
}

// await waits for d's queued work, so that its time can be counted.
func (c *Call) await(d *Device) {
	if d.Queued {
		c.Check(d.backend.Wait())
	}
}

// countChain counts the kernel that did the work of some operations, which counted their own calls.
func (p *profile) countChain(labels []label, took time.Duration, bytes int64) {
	if len(labels) == 1 {
		p.count(labels[0], 0, took, bytes)
		return
	}
	const mostNames = 6
	var names []string
	for _, l := range labels {
		if name := l.String(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > mostNames {
		names = slices.Replace(names, mostNames/2, len(names)-mostNames/2+1, "…")
	}
	p.count(label{name: "fused: " + strings.Join(names, ", ")}, 1, took, bytes)
}

func (p *profile) count(l label, calls int, took time.Duration, bytes int64) {
	p.Lock()
	defer p.Unlock()
	s := p.stats[l]
	if s == nil {
		s = &OpStat{Name: l.String()}
		p.stats[l] = s
	}
	s.Calls += calls
	s.Time += took
	s.Bytes += bytes
}
