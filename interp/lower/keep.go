package lower

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A Scope releases the tensors made in it, unless they are kept. Notebook code
// keeps whatever it stores beyond its own locals, sends, or passes to go. The
// functions here decide which stores those are.

// keep emits the keeping of a value.
func (t *translator) keep(v ssa.Value) {
	_, isConst := v.(*ssa.Const)
	if !t.isMain() && !isConst && t.isHeavy(v.Type()) { // no Scope is open around a cell's own statements
		t.emit("%s(%s)", t.keepHelper(), t.operand(v))
	}
}

// keepStored emits the keeping of a value that an instruction writes into a
// container, unless that is the function's own.
func (t *translator) keepStored(instr ssa.Instruction, container, v ssa.Value) {
	if !t.isHeavy(v.Type()) || isLocal(container, instr) {
		return
	}
	// In list = append(list, x), all but x is kept already.
	if call, ok := v.(*ssa.Call); ok && isBuiltin(&call.Call, "append") {
		if load, ok := call.Call.Args[0].(*ssa.UnOp); ok && load.Op == token.MUL && !isLocal(load.X, load) {
			v = call.Call.Args[1]
		}
	}
	t.keep(v)
}

func isBuiltin(call *ssa.CallCommon, names ...string) bool {
	builtin, ok := call.Value.(*ssa.Builtin)
	return ok && slices.Contains(names, builtin.Name())
}

// rootOf returns the value that an address or a slice was derived from.
func rootOf(v ssa.Value) ssa.Value {
	switch v := v.(type) {
	case *ssa.FieldAddr:
		return rootOf(v.X)
	case *ssa.IndexAddr:
		return rootOf(v.X)
	case *ssa.Slice:
		return rootOf(v.X)
	}
	return v
}

// isLocal reports whether, at an instruction, only this function can reach the
// memory that an address, slice or map points into.
func isLocal(container ssa.Value, at ssa.Instruction) bool {
	switch root := rootOf(container); root.(type) {
	case *ssa.Alloc, *ssa.MakeSlice, *ssa.MakeMap:
		return !escapesBefore(root, at)
	}
	return false
}

// escapesBefore reports whether an instruction can run after fresh memory has been
// handed to other code. Capture by a closure does not count: a closure that leaves
// the function makes the open Scopes keep everything.
func escapesBefore(root ssa.Value, at ssa.Instruction) bool {
	var escapes func(v ssa.Value) bool
	escapes = func(v ssa.Value) bool {
		return slices.ContainsFunc(*v.Referrers(), func(use ssa.Instruction) bool {
			switch use := use.(type) {
			case *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Slice:
				return escapes(use.(ssa.Value))
			case *ssa.UnOp, *ssa.Lookup, *ssa.Range, *ssa.MakeClosure:
				return false
			case *ssa.Store:
				if use.Val != v {
					return false
				}
			case *ssa.MapUpdate:
				if use.Value != v && use.Key != v {
					return false
				}
			case *ssa.Call:
				if isBuiltin(&use.Call, "len", "cap", "copy", "delete") {
					return false
				}
			}
			return leadsTo(use, at, root.(ssa.Instruction))
		})
	}
	return escapes(root)
}

// leadsTo reports whether control can pass from one instruction to another without
// passing the barrier.
func leadsTo(from, to, barrier ssa.Instruction) bool {
	seen := map[*ssa.BasicBlock]bool{}
	var scan func(b *ssa.BasicBlock, first int) bool
	scan = func(b *ssa.BasicBlock, first int) bool {
		for _, instr := range b.Instrs[first:] {
			if instr == to || instr == barrier {
				return instr == to
			}
		}
		return slices.ContainsFunc(b.Succs, func(next *ssa.BasicBlock) bool {
			visited := seen[next]
			seen[next] = true
			return !visited && scan(next, 0)
		})
	}
	return scan(from.Block(), slices.Index(from.Block().Instrs, from)+1)
}
