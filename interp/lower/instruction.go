package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
)

func (t *translator) instruction(instr ssa.Instruction) {
	switch i := instr.(type) {
	case *ssa.Phi, *ssa.DebugRef:
	case *ssa.Extract:
		t.operands[i] = t.out.Use(t.tuples[i.Tuple][i.Index])

	// Memory.
	case *ssa.Alloc:
		if madeCapacity(i) == nil {
			t.set(i, expr(core.New, t.static(i.Type())))
			t.noteResults(i)
		}
	case *ssa.Store:
		t.store(i)
	case *ssa.FieldAddr:
		t.field(i, i.X, i.Field)
	case *ssa.Field:
		t.field(i, i.X, i.Field)
	case *ssa.IndexAddr:
		t.locate(i, t.element(i.X, i.Index))
	case *ssa.Index:
		t.set(i, t.element(i.X, i.Index))

	// Arithmetic and conversions.
	case *ssa.UnOp:
		t.unary(i)
	case *ssa.BinOp:
		t.arithmetic(i)
	case *ssa.Convert:
		t.convert(i)
	case *ssa.ChangeType:
		t.changeType(i, i.X)
	case *ssa.ChangeInterface:
		t.changeType(i, i.X)
	case *ssa.MakeInterface:
		t.tableMethods(i.X.Type())
		t.hold(i, i.X)
	case *ssa.TypeAssert:
		t.tableMethods(i.AssertedType)
		from, to := t.typeOf(i.X.Type()), t.typeOf(i.AssertedType)
		t.apply(i, core.Operation{Name: core.Assert, Op: rt.Assert(from, to, i.CommaOk), From: from, To: to}, i.X)

	// Slices, maps and channels.
	case *ssa.MakeSlice:
		t.apply(i, core.Operation{Name: core.MakeSlice, Op: rt.MakeSlice(t.typeOf(i.Type()))}, i.Len, i.Cap)
	case *ssa.Slice:
		t.slice(i)
	case *ssa.SliceToArrayPointer:
		t.apply(i, core.Operation{Name: "arrayPointer", Op: rt.ArrayPointer(t.typeOf(i.Type()))}, i.X)
	case *ssa.MakeMap:
		t.apply(i, core.Operation{Name: core.MakeMap, Op: rt.MakeMap(t.typeOf(i.Type()))}, i.Reserve)
	case *ssa.Lookup:
		t.apply(i, core.Operation{Name: core.Lookup, Op: rt.Lookup(i.CommaOk)}, i.X, i.Index)
	case *ssa.MapUpdate:
		t.keepStored(i, i.Map, i.Key)
		t.keepStored(i, i.Map, i.Value)
		t.apply(nil, core.Operation{Name: core.Update, Op: rt.Update}, i.Map, i.Key, i.Value)
	case *ssa.Range:
		if isString(i.X.Type()) {
			t.operands[i] = t.temporary(intType, literal(0)) // the offset
		} else {
			t.apply(i, core.Operation{Name: core.Range, Op: rt.Range}, i.X)
		}
	case *ssa.Next:
		t.next(i)
	case *ssa.MakeChan:
		t.apply(i, core.Operation{Name: "makeChan", Op: rt.MakeChan(t.typeOf(i.Type()))}, i.Size)
	case *ssa.Send:
		t.keep(i.X)
		t.apply(nil, core.Operation{Name: core.Send, Op: rt.Send}, i.Chan, i.X)
	case *ssa.Select:
		t.choose(i)

	// Calls and control.
	case *ssa.MakeClosure:
		t.closure(i)
	case *ssa.Call:
		t.call(i)
	case *ssa.Go:
		t.spawn(i)
	case *ssa.Defer:
		t.postpone(i)
	case *ssa.RunDefers:
		t.apply(nil, runDefers)
	case *ssa.Panic:
		t.callHelper("panic", rt.Panic, nil, t.operand(i.X))
	case *ssa.Return:
		t.leave(i)
	case *ssa.Jump:
		t.edge(0, t.block)
	case *ssa.If:
		t.branch(i)
	default:
		refuse("the interpreter has no translation of %s", instr)
	}
}

func (t *translator) slice(i *ssa.Slice) {
	_, fresh := i.X.(*ssa.Alloc)
	switch capacity, result := madeCapacity(i.X), t.typeOf(i.Type()); {
	case capacity != nil:
		t.apply(i, core.Operation{Name: core.MakeSlice, Op: rt.MakeSlice(result)}, i.High, capacity)
	case fresh && i.Low == nil && i.High == nil && result.Static().Name() == "": // a literal or an argument list
		t.set(i, expr(core.Whole, result.Static(), t.place(i.X)))
	default:
		bounds := [3]bool{i.Low != nil, i.High != nil, i.Max != nil}
		t.apply(i, core.Operation{Name: core.Slice, Op: rt.Slice(result, bounds[0], bounds[1], bounds[2]), Bounds: bounds}, i.X, i.Low, i.High, i.Max)
	}
}

// madeCapacity returns the capacity of a make that go/ssa has turned into a new
// array, or nil for any other value. Turning it back keeps make's checks.
func madeCapacity(v ssa.Value) ssa.Value {
	array, ok := v.(*ssa.Alloc)
	if !ok || array.Comment != "makeslice" {
		return nil
	}
	if use := onlyUse(array); use == nil || use.Pos() != array.Pos() {
		return nil // a variable of that name
	}
	return ssa.NewConst(constant.MakeInt64(array.Type().(*types.Pointer).Elem().(*types.Array).Len()), intType)
}

func (t *translator) store(i *ssa.Store) {
	if f, ok := i.Addr.(*ssa.FieldAddr); ok && f.X.Type().Underlying().(*types.Pointer).Elem().Underlying().(*types.Struct).Field(f.Field).Name() == "_" {
		return // a blank field stays zero
	}
	t.keepStored(i, i.Addr, i.Val)
	value := t.operand(i.Val)
	t.emit(core.Statement{Do: core.Store, Args: []*core.Expr{t.place(i.Addr), value}})
}

func (t *translator) unary(i *ssa.UnOp) {
	switch i.Op {
	case token.MUL:
		if len(*i.Referrers()) > 0 {
			t.set(i, t.place(i.X))
		} else if !isRangedOver(t.fn, i) {
			t.place(i.X) // for its checks
		}
	case token.ARROW:
		t.apply(i, core.Operation{Name: core.Receive, Op: rt.Receive(i.CommaOk)}, i.X)
	default:
		t.set(i, &core.Expr{Kind: core.Unary, Type: t.static(i.Type()), Op: core.Operator(i.Op.String()), Args: []*core.Expr{t.operand(i.X)}})
	}
}

// isRangedOver reports whether an unused load is the *p of a range over an array's
// indices, which Go does not evaluate.
func isRangedOver(fn *ssa.Function, load *ssa.UnOp) (found bool) {
	if _, isArray := load.Type().Underlying().(*types.Array); !isArray || fn.Syntax() == nil {
		return false
	}
	ast.Inspect(fn.Syntax(), func(n ast.Node) bool {
		if loop, ok := n.(*ast.RangeStmt); ok && ast.Unparen(loop.X).Pos() == load.Pos() {
			_, throughCall := load.X.(*ssa.Call)
			found = !throughCall
		}
		return !found
	})
	return found
}

// next emits one step of a range over a string or a map. The instruction's own type leaves
// out the variables that the loop omits.
func (t *translator) next(i *ssa.Next) {
	over, state, ok := i.Iter.(*ssa.Range).X, t.operand(i.Iter), types.Typ[types.Bool]
	if m, isMap := over.Type().Underlying().(*types.Map); isMap {
		t.applyTo(i, tupleOf(ok, m.Key(), m.Elem()), core.Operation{Name: core.NextEntry, Op: rt.NextEntry}, state)
		return
	}
	step, text := t.results(i, tupleOf(ok, intType, types.Typ[types.Rune])), t.operand(over)
	if step[1] != core.Blank {
		t.emit(assignment(step[1], state))
	}
	o := &core.Operation{Name: core.NextRune, Op: rt.NextRune, Results: t.statics(tupleOf(ok, types.Typ[types.Rune], intType))}
	t.emit(core.Statement{Do: core.Apply, Operation: o, Defines: []core.Reg{step[0], step[2], state.Reg}, Args: []*core.Expr{text, state}})
}

func (t *translator) choose(i *ssa.Select) {
	var (
		directions []reflect.SelectDir
		args       []ssa.Value
	)
	for _, state := range i.States {
		direction := reflect.SelectRecv
		if state.Send != nil {
			direction = reflect.SelectSend
			t.keep(state.Send)
		}
		directions, args = append(directions, direction), append(args, state.Chan, state.Send)
	}
	t.apply(i, core.Operation{Name: "choose", Op: rt.Select(directions, i.Blocking)}, args...)
}
