package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/rt"
)

func (t *translator) instruction(instr ssa.Instruction) {
	switch i := instr.(type) {
	case *ssa.Phi, *ssa.DebugRef:
	case *ssa.Extract:
		t.operands[i] = t.tuples[i.Tuple][i.Index].String()

	// Memory.
	case *ssa.Alloc:
		if madeCapacity(i) == nil {
			t.set(i, "new(%s)", t.typeName(t.typeOf(i.Type()).Elem.Static()))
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
		t.set(i, "%s", t.element(i.X, i.Index))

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
		t.makeInterface(i)
	case *ssa.TypeAssert:
		t.tableMethods(i.AssertedType)
		t.apply(i, "assert", rt.Assert(t.typeOf(i.X.Type()), t.typeOf(i.AssertedType), i.CommaOk), i.X)

	// Slices, maps and channels.
	case *ssa.MakeSlice:
		t.apply(i, "makeSlice", rt.MakeSlice(t.typeOf(i.Type())), i.Len, i.Cap)
	case *ssa.Slice:
		t.slice(i)
	case *ssa.SliceToArrayPointer:
		t.apply(i, "arrayPointer", rt.ArrayPointer(t.typeOf(i.Type())), i.X)
	case *ssa.MakeMap:
		t.apply(i, "makeMap", rt.MakeMap(t.typeOf(i.Type())), i.Reserve)
	case *ssa.Lookup:
		t.apply(i, "lookup", rt.Lookup(i.CommaOk), i.X, i.Index)
	case *ssa.MapUpdate:
		t.keepStored(i, i.Map, i.Key)
		t.keepStored(i, i.Map, i.Value)
		t.apply(nil, "update", rt.Update, i.Map, i.Key, i.Value)
	case *ssa.Range:
		t.apply(i, "begin", rt.Range, i.X)
	case *ssa.Next:
		t.next(i)
	case *ssa.MakeChan:
		t.apply(i, "makeChan", rt.MakeChan(t.typeOf(i.Type())), i.Size)
	case *ssa.Send:
		t.keep(i.X)
		t.apply(nil, "send", rt.Send, i.Chan, i.X)
	case *ssa.Select:
		t.choose(i)

	// Calls and control.
	case *ssa.MakeClosure:
		t.apply(i, "closure", t.compile(i.Fn.(*ssa.Function)).Closure(t.typeOf(i.Type())), i.Bindings...)
	case *ssa.Call:
		t.call(i)
	case *ssa.Go:
		t.spawn(i)
	case *ssa.Defer:
		t.postpone(i)
	case *ssa.RunDefers:
		t.emit("%s()", t.helper("runDefers", rt.RunDefers))
	case *ssa.Panic:
		t.markLine()
		t.emit("%s(%s)", t.helper("panic", rt.Panic), t.operand(i.X))
	case *ssa.Return:
		t.emit("return %s", join(t.operandsOf(i.Results)))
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
		t.apply(i, "makeSlice", rt.MakeSlice(result), i.High, capacity)
	case fresh && i.Low == nil && i.High == nil && result.Static().Name() == "": // a literal or an argument list
		t.set(i, "%s[:]", t.base(i.X))
	default:
		t.apply(i, "slice", rt.Slice(result, i.Low != nil, i.High != nil, i.Max != nil), i.X, i.Low, i.High, i.Max)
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
	t.emit("%s = %s", t.place(i.Addr), value)
	t.as(stores)
}

func (t *translator) unary(i *ssa.UnOp) {
	switch i.Op {
	case token.MUL:
		if len(*i.Referrers()) > 0 {
			t.set(i, "%s", t.place(i.X))
			t.as(loads)
		} else if !isRangedOver(t.fn, i) {
			t.place(i.X) // for its checks
		}
	case token.ARROW:
		t.apply(i, "receive", rt.Receive(i.CommaOk), i.X)
	default:
		t.set(i, "%s%s", i.Op, t.inRegister(i.X))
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

// next emits one step of a range over a string or a map.
func (t *translator) next(i *ssa.Next) {
	key, value := types.Type(intType), types.Type(types.Typ[types.Rune])
	m, isMap := i.Iter.(*ssa.Range).X.Type().Underlying().(*types.Map)
	if isMap {
		key, value = m.Key(), m.Elem()
	}
	// The instruction's own type leaves out the variables that the loop omits.
	step := tupleOf(types.Typ[types.Bool], key, value)
	if isMap {
		t.emitCall(i, step, t.bindOp("nextEntry", rt.NextEntry, []types.Type{opaque}, step), t.operand(i.Iter))
	} else {
		t.emitCall(i, step, t.helper("nextRune", rt.NextRune), t.operand(i.Iter))
	}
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
	t.apply(i, "choose", rt.Select(directions, i.Blocking), args...)
}
