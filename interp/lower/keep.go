package lower

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
)

// A Scope releases the tensors made in it, unless they are kept. Notebook code
// keeps whatever it stores beyond its own locals, sends, or passes to go. The
// functions here decide which stores those are.

// keep emits the keeping of a value, for the cell or for the given Scope.
func (t *translator) keep(v ssa.Value, scope ...*core.Expr) {
	_, isConst := v.(*ssa.Const)
	if !t.isMain() && !isConst && t.isHeavy(v.Type()) { // no Scope is open around a cell's own statements
		t.emit(core.Statement{Do: core.Keep, Args: append([]*core.Expr{t.operand(v)}, scope...)})
	}
}

// keepStored emits the keeping of a value that an instruction writes into a
// container, unless that is the function's own.
func (t *translator) keepStored(instr ssa.Instruction, container, v ssa.Value) {
	if !t.isHeavy(v.Type()) || isLocal(container, instr) {
		return
	}
	home := t.homes[rootOf(container)]
	// In list = append(list, x), all but x is kept already.
	if call, ok := v.(*ssa.Call); ok && isBuiltin(&call.Call, "append") {
		if load, ok := call.Call.Args[0].(*ssa.UnOp); ok && load.Op == token.MUL && t.isKept(load, home) {
			v = call.Call.Args[1]
		}
	}
	if home != nil {
		t.keep(v, home)
	} else {
		t.keep(v)
	}
}

// isKept reports whether a loaded value has been kept for the cell, or for the Scope home.
func (t *translator) isKept(load *ssa.UnOp, home *core.Expr) bool {
	if v, captured := rootOf(load.X).(*ssa.FreeVar); captured {
		return home != nil && t.homes[v] == home
	}
	return !isLocal(load.X, load)
}

// A closure that assigns to a captured local does not store beyond the locals of the
// function that declares it. The value must outlive only the Scopes that were opened since,
// so the closure also captures which Scope was the innermost there: the variable's home.

var scopeType = types.Typ[types.Uint64]

// needsHome reports whether a closure, or one inside it, stores tensors in a captured
// variable that only its function and that function's closures can reach.
func (l *lowerer) needsHome(v *ssa.FreeVar) bool {
	known, ok := l.homed[v]
	if !ok {
		_, stores := usesOf(v)
		variable, isLocal := originOf(v).(*ssa.Alloc)
		if known = stores && isLocal && l.typeOf(v.Type()).MayHoldTensors(); known {
			escapes, _ := usesOf(variable)
			known = !escapes
		}
		l.homed[v] = known
	}
	return known
}

// home returns the home of a variable that a closure is about to capture.
func (t *translator) home(variable ssa.Value) *core.Expr {
	if home := t.homes[variable]; home != nil {
		return home
	}
	r := t.newRegister(scopeType)
	t.callHelper("innermost", rt.Innermost, []core.Reg{r})
	return t.out.Use(r)
}

// originOf returns what the outermost function binds to a captured variable, or nil.
func originOf(v ssa.Value) ssa.Value {
	captured, ok := v.(*ssa.FreeVar)
	if !ok {
		return v
	}
	fn := captured.Parent()
	if fn.Parent() == nil || len(*fn.Referrers()) == 0 {
		return nil
	}
	return originOf((*fn.Referrers())[0].(*ssa.MakeClosure).Bindings[slices.Index(fn.FreeVars, captured)])
}

// usesOf follows an address into closures. It reports whether the address is handed to any
// other code, and whether something is stored through it.
func usesOf(address ssa.Value) (escapes, stores bool) {
	follow := func(v ssa.Value) {
		e, s := usesOf(v)
		escapes, stores = escapes || e, stores || s
	}
	for _, use := range *address.Referrers() {
		switch use := use.(type) {
		case *ssa.UnOp, *ssa.DebugRef:
		case *ssa.MakeInterface:
			escapes = escapes || !isProbe(use)
		case *ssa.FieldAddr, *ssa.IndexAddr:
			follow(use.(ssa.Value))
		case *ssa.Store:
			escapes, stores = escapes || use.Val == address, true
		case *ssa.MakeClosure:
			if fn := use.Fn.(*ssa.Function); fn.Parent() != nil {
				follow(fn.FreeVars[slices.Index(use.Bindings, address)])
			} else {
				escapes = true // the receiver of a method value
			}
		default:
			escapes = true
		}
	}
	return escapes, stores
}

// isProbe reports whether an address goes only to the debugger, which must not change what
// a Scope releases.
func isProbe(address *ssa.MakeInterface) bool {
	call, ok := onlyUse(address).(*ssa.Call)
	return ok && call.Call.Value.Name() == check.HookBind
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
			case *ssa.MakeInterface:
				if isProbe(use) {
					return false
				}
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
