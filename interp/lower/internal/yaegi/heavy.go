package yaegi

import (
	"reflect"

	"github.com/gradbook/gradbook/interp/core"
)

// yaegi keeps each place that it has evaluated, and each value that it has made, in a
// hidden variable until the function returns. That would hold tensors past their release.
// So a statement that reaches memory through a heavy register is left to an Op.

// isHeavy reports whether yaegi would retain something of an Assign or a Store.
func (p *printer) isHeavy(s *core.Statement) (heavy bool) {
	e := s.Args[0]
	if e.Kind == core.New {
		return p.body.Registers[s.Defines[0]].Heavy
	}
	if e.IsPlace() || e.Kind == core.Address || e.Kind == core.Whole {
		e.EachRead(func(r core.Reg) { heavy = heavy || p.body.Registers[r].Heavy })
	}
	return heavy
}

// viaOp prints an Assign or a Store as a call.
func (p *printer) viaOp(s *core.Statement) {
	var operands []*core.Expr
	first := evaluator(s.Args[0], &operands)
	if s.Do == core.Assign {
		p.callOp(s, "read", func(args []reflect.Value) []reflect.Value { return []reflect.Value{first(args)} }, operands)
		return
	}
	value := evaluator(s.Args[1], &operands)
	p.callOp(s, "write", func(args []reflect.Value) []reflect.Value {
		first(args).Set(value(args))
		return nil
	}, operands)
}

// evaluator returns the function that gives a place, its address or a new value, from
// the operands that it adds to the list.
func evaluator(e *core.Expr, operands *[]*core.Expr) func([]reflect.Value) reflect.Value {
	if e.IsOperand() {
		n := len(*operands)
		*operands = append(*operands, e)
		return func(args []reflect.Value) reflect.Value { return args[n] }
	}
	var parts []func([]reflect.Value) reflect.Value
	for _, arg := range e.Args {
		parts = append(parts, evaluator(arg, operands))
	}
	return func(args []reflect.Value) reflect.Value {
		switch e.Kind {
		case core.New:
			return reflect.New(e.Type.Elem())
		case core.Deref:
			return parts[0](args).Elem()
		case core.Field:
			return parts[0](args).Field(e.Field)
		case core.Index:
			return parts[0](args).Index(int(parts[1](args).Int()))
		case core.Address:
			return parts[0](args).Addr()
		}
		array := parts[0](args)
		return array.Slice(0, array.Len())
	}
}
