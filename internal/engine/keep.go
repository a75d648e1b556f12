package engine

import (
	"reflect"

	"github.com/gradbook/gradbook/internal/task"
)

// keepBudget is how many values KeepIn looks at before it leaves the rest in doubt.
const keepBudget = 1000

// KeepIn hands the tensors and tapes that can be reached from v to a scope that is open on c,
// unless they outlive that already. Any other number stands for the cell. Where it cannot tell
// what they are, the scopes within hand on all that they own when they end, for a sweep to judge.
func KeepIn(c *task.Context, scope uint64, v any) {
	if innermost := Innermost(c); innermost == 0 || innermost == scope || v == nil || !canHold(reflect.TypeOf(v)) {
		return
	}
	if p := reflect.ValueOf(v); p.Kind() == reflect.Pointer && isHandle(p.Type().Elem()) {
		localOf(c).keep(scope, []*Tensor{(*Tensor)(p.UnsafePointer())}, false)
		return
	}
	f := finder{budget: keepBudget, alone: task.Alone(c)}
	f.search(v)
	localOf(c).keep(scope, f.found, f.incomplete)
}

func (l *local) keep(scope uint64, found []*Tensor, incomplete bool) {
	rt.Lock()
	defer rt.Unlock()
	to := l.scope
	for ; to != nil && to.id != scope; to = to.parent {
		to.doubtful = to.doubtful || incomplete
	}
	for _, t := range found {
		switch s := t.find(); {
		case s == nil:
		case s.owner.local != l:
			rt.root.take(s)
		case s.owner.id > to.orRoot().id:
			to.orRoot().take(s)
		}
	}
}
