package nn

import (
	"encoding/json"
	"fmt"
	"hash/crc64"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/internal/format/statedict"
	"github.com/gradbook/gradbook/tensor"
)

// An optimizer's state is saved by position, as "opt.state.3.exp_avg". The metadata
// "opt.state.3.param" says whose it is, and Load moves it to where that parameter is now.

// A slot is the state of one parameter in an optimizer, with a name such as "opt.state.3".
type slot struct {
	name string
	*statedict.Trained
}

func trainedAt(p *statedict.Place) *statedict.Trained {
	if p.Value.Type() != reflect.TypeFor[statedict.Trained]() {
		return nil
	}
	return p.Value.Addr().Interface().(*statedict.Trained)
}

func settleOptimizers(model any) error {
	return statedict.Walk(model, statedict.Visitor{Enter: func(p *statedict.Place) bool {
		if t := trainedAt(p); t != nil {
			t.Settle()
		}
		return true
	}})
}

// An owner describes the parameter that a slot belongs to. One that lies outside the saved
// value has no name, and is known by its weights.
type owner struct {
	Name   string `json:"name,omitempty"`
	Shape  []int  `json:"shape"`
	Digest string `json:"digest"`
}

const ownerKey = ".param"

// digest tells trained tensors apart, by a sample of their elements.
func digest(t *tensor.Tensor) (text string) {
	tensor.Scope(func() {
		n := min(t.Len(), 64)
		sample := t.Detach().Flatten().Take(0, tensor.Arange(n).To("cpu").Mul(t.Len()/max(n, 1))).Float32s()
		text = strconv.FormatUint(crc64.Checksum(fmt.Append(nil, t.Shape(), sample), crc64.MakeTable(crc64.ISO)), 16)
	})
	return text
}

// names gives each tensor the first of its names.
func (c *contents) names() map[*tensor.Tensor]string {
	names := map[*tensor.Tensor]string{}
	for _, t := range slices.Backward(c.tensors) {
		names[t.Tensor] = t.name
	}
	return names
}

func (c *contents) describeOwners(metadata map[string]string) error {
	names := c.names()
	return attempt(func() {
		for _, s := range slices.Concat(c.optimizers...) {
			text, _ := json.Marshal(owner{names[s.Param], s.Param.Shape(), digest(s.Param)}) // which cannot fail
			metadata[s.name+ownerKey] = string(text)
		}
	})
}

// A savedSlot is a slot of the file, under the names that Prefix and Rename give.
type savedSlot struct {
	name string
	owner
	shaped bool // version 1 tells the shape only if the state has a tensor
}

func (s savedSlot) fits(to slot) bool { return !s.shaped || slices.Equal(s.Shape, to.Param.Shape()) }

// matchOptimizers decides where each optimizer state of the file goes.
func (l *loader) matchOptimizers(file map[string]*tensor.Tensor, metadata map[string]string) error {
	l.moved, l.excused = map[string]string{}, map[string]bool{}
	version, ours := metadata[versionKey]
	for _, s := range slices.Concat(l.optimizers...) {
		l.excused[s.name+".master"] = true // the model that was saved may have had another dtype
	}
	if !ours || l.optimizers == nil {
		return nil
	}
	for _, p := range l.plain {
		leaf := p.name[strings.LastIndexByte(p.name, '.')+1:]
		l.excused[p.name] = version == plainVersion && p.InOptimizer() && !slices.Contains([]string{"step", "steps", "rate"}, leaf)
	}
	texts, shapes := map[string]string{}, map[string][]int{}
	for key, text := range metadata {
		texts[l.rename(key)] = text
	}
	for key, t := range file {
		shapes[parentOf(l.rename(key))] = t.Shape()
	}
	names := l.names()
	for _, slots := range l.optimizers {
		if slots == nil {
			continue
		}
		var saved []savedSlot
		for i := 0; ; i++ {
			s := savedSlot{name: parentOf(slots[0].name) + "." + strconv.Itoa(i)}
			if _, ok := texts[s.name+".step"]; !ok {
				break
			}
			s.Shape, s.shaped = shapes[s.name]
			if text, ok := texts[s.name+ownerKey]; ok {
				if s.shaped = true; json.Unmarshal([]byte(text), &s.owner) != nil {
					return fmt.Errorf("%q is damaged", s.name+ownerKey)
				}
			}
			if s.Name != "" {
				s.Name = l.rename(s.Name)
			}
			saved = append(saved, s)
		}
		if saved != nil {
			l.match(saved, slots, names)
		}
	}
	return nil
}

func parentOf(name string) string { return name[:max(0, strings.LastIndexByte(name, '.'))] }

// match pairs the slots of one optimizer with those of the file: by name, and where a side
// has none, by the weights or at last by position.
func (l *loader) match(saved []savedSlot, slots []slot, names map[*tensor.Tensor]string) {
	free := map[*tensor.Tensor]slot{}
	for _, s := range slots {
		free[s.Param] = s
	}
	pair := func(from savedSlot, to slot) {
		delete(free, to.Param)
		if l.moved[from.name] = to.name; !from.fits(to) {
			l.moved[from.name], l.excused[to.name] = "", true
			l.misfits = append(l.misfits, fmt.Sprintf("%s is %v in the file and %v in the model", stateFor(to.name, names[to.Param]), from.Shape, to.Param.Shape()))
		}
	}
	saved = slices.DeleteFunc(saved, func(from savedSlot) bool {
		to, ok := free[l.targets[from.Name]]
		if ok {
			pair(from, to)
		}
		return ok
	})

	// Two names that differ belong to two parameters, whatever else agrees.
	open := slices.DeleteFunc(slices.Clone(slots), func(s slot) bool { _, ok := free[s.Param]; return !ok })
	named := func(s savedSlot) bool { return s.Name != "" }
	if !slices.ContainsFunc(open, func(s slot) bool { return names[s.Param] == "" }) {
		saved = slices.DeleteFunc(saved, func(s savedSlot) bool { return named(s) && l.refuse(s) })
	} else if !slices.ContainsFunc(saved, func(s savedSlot) bool { return !named(s) }) {
		open = slices.DeleteFunc(open, func(s slot) bool { return names[s.Param] != "" })
	}
	if order := l.order(saved, open); order != nil {
		for i, from := range saved {
			pair(from, order[i])
		}
		saved = nil
	}
	for _, s := range saved {
		l.refuse(s)
	}
	for _, s := range slots {
		if _, unpaired := free[s.Param]; unpaired {
			l.excused[s.name], l.missing = true, append(l.missing, stateFor(s.name, names[s.Param]))
		}
	}
}

func (l *loader) refuse(s savedSlot) bool {
	l.moved[s.name], l.unexpected = "", append(l.unexpected, stateFor(s.name, s.Name))
	return true
}

func stateFor(slot, param string) string {
	if param == "" {
		return slot
	}
	return parentOf(slot) + " for " + param
}

// order returns the slot for each saved one that no name places, or nil if that cannot be told.
func (l *loader) order(saved []savedSlot, open []slot) []slot {
	if len(saved) != len(open) || len(saved) == 0 {
		return nil
	}
	if order := l.orderByWeights(saved, open); order != nil {
		return order
	}
	inFile, inModel, inPlace := map[string]int{}, map[string]int{}, true
	for i, s := range saved {
		if s.shaped {
			inFile[fmt.Sprint(s.Shape)]++
			inModel[fmt.Sprint(open[i].Param.Shape())]++
			inPlace = inPlace && s.fits(open[i])
		}
	}
	cure := "save it again, together with its model"
	if saved[0].Digest != "" {
		cure = "load the model's weights first, or save the optimizer together with its model"
	}
	where := parentOf(saved[0].name)
	if !inPlace && maps.Equal(inFile, inModel) {
		l.misfits = append(l.misfits, where+" names no parameters in the file, and they were in another order when it was saved; restore that order, and "+cure)
		return nil
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(inFile)), func(n int) bool { return n > 1 }) {
		l.warnings = append(l.warnings, where+" is matched by position, which is right only if the parameters are in the order that they had; "+cure)
	}
	return open
}

func (l *loader) orderByWeights(saved []savedSlot, open []slot) (order []slot) {
	if saved[0].Digest == "" {
		return nil
	}
	byDigest := map[string][]slot{}
	for _, s := range open {
		d := digest(s.Param)
		byDigest[d] = append(byDigest[d], s)
	}
	for _, s := range saved {
		alike := byDigest[s.Digest]
		if len(alike) == 0 {
			return nil
		}
		order, byDigest[s.Digest] = append(order, alike[0]), alike[1:]
	}
	return order
}

// move returns the model's name for a part of the file's optimizer state, or "" to skip it.
// Other names stay.
func (l *loader) move(name string) string {
	for from := name; from != ""; from = parentOf(from) {
		if to, ok := l.moved[from]; ok && to == "" {
			return ""
		} else if ok {
			return to + name[len(from):]
		}
	}
	return name
}

// excuses reports whether the file may lack a name, or what it lies under is listed already.
func (l *loader) excuses(name string) bool {
	for name != "" && !l.excused[name] {
		name = parentOf(name)
	}
	return name != ""
}

// restartMasters takes master weights that the file lacks from their parameters.
func (l *loader) restartMasters() {
	for _, s := range slices.Concat(l.optimizers...) {
		_, has := l.read[s.Master]
		if weights, loaded := l.read[s.Param]; s.Master != nil && loaded && !has {
			l.change.replace("Load", s.Master, weights.As(tensor.Float32))
		}
	}
}
