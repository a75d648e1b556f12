package nn

import (
	"iter"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/format/statedict"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

func mustWalk(op string, model any, v statedict.Visitor) {
	if err := statedict.Walk(model, v); err != nil {
		fail(op, "%v", err)
	}
}

// A part is a tensor of a model, at the first place where the walk met it.
type part struct {
	*tensor.Tensor
	place   *statedict.Place
	float   bool
	trained bool // a float that no tag and no call of Freeze has frozen
}

func partsOf(op string, model any) []part {
	var parts []part
	index := map[*tensor.Tensor]int{}
	mustWalk(op, model, statedict.Visitor{Tensor: func(p *statedict.Place, t *tensor.Tensor) {
		if _, met := index[t]; !met {
			index[t] = len(parts)
			float := engine.Describe(op, t).DType.IsFloat()
			parts = append(parts, part{t, p, float, float && !engine.Frozen(t)})
		}
		if p.Frozen {
			parts[index[t]].trained = false
		}
	}})
	return parts
}

// Params returns the tensors of a model that training changes: the floats that are not
// frozen. Fields come in their order, elements by index and map entries by key. A tensor
// that several layers share comes once.
func Params(model any) []*tensor.Tensor {
	var params []*tensor.Tensor
	for _, p := range partsOf("Params", model) {
		if p.trained {
			params = append(params, p.Tensor)
		}
	}
	return params
}

// NamedParams yields the tensors of Params with their names, as in "blocks.0.up.weight".
func NamedParams(model any) iter.Seq2[string, *tensor.Tensor] {
	return func(yield func(string, *tensor.Tensor) bool) {
		for _, p := range partsOf("NamedParams", model) {
			if p.trained && !yield(p.place.Name(), p.Tensor) {
				return
			}
		}
	}
}

// CountParams returns the number of elements in the tensors of Params.
func CountParams(model any) int {
	n := 0
	for _, p := range partsOf("CountParams", model) {
		if p.trained {
			n += p.Len()
		}
	}
	return n
}

// State returns all the tensors of a model under the names that Save gives them, like
// PyTorch's state_dict. They are the model's own tensors, not copies.
func State(model any) map[string]*tensor.Tensor {
	c, err := contentsOf(model)
	if err != nil {
		fail("State", "%v", err)
	}
	return c.state()
}

// Modules yields the model and each Module inside it, with its name. A layer that has
// tensors comes as a pointer, so m.(*nn.Linear) picks out the linear layers.
func Modules(model any) iter.Seq2[string, Module] {
	return func(yield func(string, Module) bool) {
		var names []string
		var modules []Module
		mustWalk("Modules", model, statedict.Visitor{Enter: func(p *statedict.Place) bool {
			m, ok := p.Value.Interface().(Module)
			if !ok || p.Pointed {
				m, ok = p.Value.Addr().Interface().(Module)
			}
			// An embedded module has the name of the one that embeds it, and is the same to callers.
			if ok && (names == nil || names[len(names)-1] != p.Name()) {
				names, modules = append(names, p.Name()), append(modules, m)
			}
			return true
		}})
		for i, m := range modules {
			if !yield(names[i], m) {
				return
			}
		}
	}
}

// Freeze stops the training of a model or of a part of one, until Unfreeze. Params leaves
// its tensors out, and optimizers that already have them skip them. Gradients still flow
// through it. Batch norm goes on updating its statistics unless SetTraining stops it.
func Freeze(model any) { setFrozen("Freeze", model, true) }

// Unfreeze undoes Freeze. Fields that are tagged frozen stay so. An optimizer trains only
// the tensors that it was made with.
func Unfreeze(model any) { setFrozen("Unfreeze", model, false) }

func setFrozen(op string, model any, frozen bool) {
	for _, p := range partsOf(op, model) {
		engine.SetFrozen(p.Tensor, frozen)
	}
}

// To moves the tensors of a model to a device, in place: all of them, or none if there is
// no room. An optimizer that has them follows at its next step.
func To(model any, device string) {
	convert("To", model, func(p part) *tensor.Tensor { return p.To(device) })
}

// As converts the float tensors of a model to another float dtype, in place, like
// PyTorch's double and bfloat16. The state of an optimizer in it keeps at least Float32.
func As(model any, dtype tensor.DType) {
	if !dtype.IsFloat() {
		engine.Fail("As", tensor.ErrDType, "a model's weights must be floats, not %v", dtype)
	}
	convert("As", model, func(p part) *tensor.Tensor {
		if !p.float || p.place.InOptimizer() {
			return p.Tensor
		}
		return p.As(dtype)
	})
}

func convert(op string, model any, f func(part) *tensor.Tensor) {
	parts := partsOf(op, model)
	tensor.Scope(func() {
		var c change
		for _, p := range parts {
			c.replace(op, p.Tensor, f(p))
		}
		c.commit()
	})
}

// A change is a list of updates that cannot fail, to be made all at once.
type change []func()

func (c *change) replace(op string, t, with *tensor.Tensor) {
	*c = append(*c, func() { engine.Replace(op, t, with) })
}

func (c change) commit() {
	task.Current().Critical(func() {
		for _, update := range c {
			update()
		}
	})
}

// Snapshot remembers the tensors of a model, frozen ones and running statistics too, and
// returns a function that puts them back. That may be called any number of times. The
// snapshot takes memory only as the model changes, until the function is dropped.
//
// The counters of an optimizer in the model go back with its tensors. Other numbers do not.
func Snapshot(model any) (restore func()) {
	const op = "Snapshot"
	parts := partsOf(op, model)
	kept := make([]*tensor.Tensor, len(parts))
	for i, p := range parts {
		kept[i] = p.Detach().Keep()
	}
	counters := optimizerCounters(op, model)
	return func() {
		tensor.Scope(func() {
			c := append(change{}, counters...)
			for i, p := range parts {
				m := engine.Describe(op, p.Tensor)
				c.replace(op, p.Tensor, kept[i].As(tensor.DType(m.DType)).To(m.Dev.Name))
			}
			c.commit()
		})
	}
}

// optimizerCounters returns the change that puts the numbers of the optimizers in a model
// back to what they are now.
func optimizerCounters(op string, model any) (c change) {
	mustWalk(op, model, statedict.Visitor{Plain: func(p *statedict.Place) {
		if p.InOptimizer() {
			c = append(c, p.Remember())
		}
	}})
	return c
}
