package yaegi

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
)

func (p *printer) statement(s *core.Statement) {
	if (s.Do == core.Assign || s.Do == core.Store) && p.isHeavy(s) {
		p.viaOp(s)
		return
	}
	switch s.Do {
	case core.Assign:
		if op := numberOp(s.Args[0]); op != nil {
			p.callOp(s, "number", op, s.Args[0].Args)
		} else {
			p.assign(s, p.value(s.Args[0]))
		}
	case core.Store:
		p.line("%s = %s", p.value(s.Args[0]), p.value(s.Args[1]))
	case core.Call:
		if typ := s.Args[0].Type; typ.NumOut() == 1 && typ.Out(0).Kind() == reflect.Func {
			// yaegi would put the result in the place of the variable, which could then not be set again.
			p.callOp(s, "call", func(args []reflect.Value) []reflect.Value { return args[0].Call(args[1:]) }, s.Args)
		} else {
			p.marking(s, func() { p.assign(s, fmt.Sprintf("%s(%s)", p.value(s.Args[0]), list(s.Args[1:], p.value))) })
		}
	case core.Apply:
		p.apply(s)
	case core.Check:
		p.check(s)
	case core.Poll:
		p.poll(s)
	case core.Keep:
		if len(s.Args) == 1 {
			p.line("%s(%s)", p.helper("keep", rt.Keep), p.value(s.Args[0]))
		} else {
			p.line("%s(%s)", p.helper("keepIn", rt.KeepIn), list(s.Args, p.value))
		}
	case core.Return:
		p.line("return %s", list(s.Args, p.value))
	}
}

func (p *printer) assign(s *core.Statement, code string) {
	if len(s.Defines) > 0 {
		code = list(s.Defines, p.register) + " = " + code
	}
	p.line("%s", code)
}

// marking prints a call, with its line mark and its poll.
func (p *printer) marking(s *core.Statement, call func()) {
	if s.Line != 0 && s.Line != p.marked {
		p.marked = s.Line
		p.line("*at = %d", s.Line)
	}
	if call(); s.Polls {
		p.poll(s)
	}
}

func (p *printer) callOp(s *core.Statement, hint string, op rt.Op, args []*core.Expr) {
	p.marking(s, func() { p.line("%s", p.op(hint, op, args, s.Defines)) })
}

// op returns a call of an Op. It passes the addresses of the variables, and those of the
// results, so its type depends on their number alone: reflect keeps each func type for ever.
func (p *printer) op(hint string, op rt.Op, args []*core.Expr, defines []core.Reg) string {
	var addresses []string
	for _, arg := range args {
		if arg.Kind == core.Read {
			addresses = append(addresses, "&"+p.register(arg.Reg))
		}
	}
	for _, r := range defines {
		if r != core.Blank {
			addresses = append(addresses, "&"+p.register(r))
		}
	}
	typ := reflect.FuncOf(slices.Repeat([]reflect.Type{reflect.TypeFor[any]()}, len(addresses)), nil, false)
	return p.bind(hint, reflect.MakeFunc(typ, throughAddresses(op, args, defines))) + "(" + strings.Join(addresses, ", ") + ")"
}

func throughAddresses(op rt.Op, args []*core.Expr, defines []core.Reg) rt.Op {
	return func(addresses []reflect.Value) []reflect.Value {
		next := func() (variable reflect.Value) {
			variable, addresses = addresses[0].Elem().Elem(), addresses[1:]
			return variable
		}
		values := make([]reflect.Value, len(args))
		for i, arg := range args { // copies, since an Op may keep its arguments
			if values[i] = reflect.New(arg.Type).Elem(); arg.Kind == core.Read {
				values[i].Set(next())
			} else if arg.Kind == core.Constant {
				values[i].Set(arg.Value)
			}
		}
		for i, result := range op(values) {
			if defines[i] != core.Blank {
				next().Set(result)
			}
		}
		return nil
	}
}

func (p *printer) apply(s *core.Statement) {
	switch o := s.Operation; {
	case o.Name == core.Hold && o.From.Kind != reflect.Interface && o.From.IsPlain():
		p.assign(s, p.value(s.Args[0]))
	default:
		p.callOp(s, string(o.Name), o.Op, s.Args)
	}
}

// failIf prints a test. The line is marked only when it fails.
func (p *printer) failIf(s *core.Statement, condition, call string) {
	if s.Line != 0 { // a call takes no room in yaegi's frame, as *at would
		call = fmt.Sprintf("%s(%d); %s", p.helper("markLine", rt.MarkLine), s.Line, call)
	}
	p.line("if %s { %s }", condition, call)
}

func (p *printer) poll(s *core.Statement) { p.failIf(s, "*stop", p.helper("poll", rt.Poll)+"()") }

func (p *printer) check(s *core.Statement) {
	g, x := s.Guard, p.inVariable(s.Args[0])
	if g.Test != core.InRange {
		fail := p.bindOnce(g, "fail", func() reflect.Value { return reflect.ValueOf(g.Fail) })
		p.failIf(s, x+map[core.Test]string{core.NotNil: " == nil", core.NotZero: " == 0", core.NotNegative: " < 0"}[g.Test], fail+"()")
		return
	}
	length := p.value(s.Args[1])
	fail := fmt.Sprintf("%s(%s, %s, %v)", p.helper("outOfRange", rt.OutOfRange), x, length, g.Unsigned)
	if !g.Natural {
		p.failIf(s, x+" < 0", fail)
	}
	p.failIf(s, x+" >= "+length, fail)
}

// inVariable is value for where yaegi would fold or judge a constant.
func (p *printer) inVariable(e *core.Expr) string {
	if e.Kind == core.Constant {
		return p.scratch(e.Type, p.constant(e))
	}
	return p.value(e)
}

func (p *printer) value(e *core.Expr) string {
	switch e.Kind {
	case core.Read:
		return p.register(e.Reg)
	case core.Constant:
		return p.constant(e)
	case core.Zero:
		return p.zero(e.Type)
	case core.Deref:
		return "*" + p.value(e.Args[0])
	case core.Field:
		return p.base(e.Args[0]) + "." + rt.FieldName(e.Field)
	case core.Index:
		return p.base(e.Args[0]) + "[" + p.inVariable(e.Args[1]) + "]"
	case core.Unary:
		return string(e.Op) + p.inVariable(e.Args[0])
	case core.Binary:
		return p.binary(e)
	case core.Convert:
		return fmt.Sprintf("%s(%s)", p.typeName(e.Type), p.inVariable(e.Args[0]))
	case core.Length:
		return "len(" + p.inVariable(e.Args[0]) + ")"
	case core.Capacity:
		return "cap(" + p.inVariable(e.Args[0]) + ")"
	case core.Address:
		return "&" + p.value(e.Args[0])
	case core.Whole:
		return p.base(e.Args[0]) + "[:]"
	}
	return "new(" + p.typeName(e.Type.Elem()) + ")"
}

// base returns code that a field or an index can follow.
func (p *printer) base(e *core.Expr) string {
	if e.Kind == core.Deref {
		return "(" + p.value(e) + ")"
	}
	return p.inVariable(e)
}

func (p *printer) binary(e *core.Expr) string {
	x, y := e.Args[0], e.Args[1]
	switch {
	case y.Kind == core.Zero:
		return fmt.Sprintf("%s %s nil", p.inVariable(x), e.Op)
	case e.Op == "<<" || e.Op == ">>" || y.Kind == core.Constant && (x.Kind == core.Constant || y.Value.IsZero()):
		return fmt.Sprintf("%s %s %s", p.inVariable(x), e.Op, p.inVariable(y))
	}
	return fmt.Sprintf("%s %s %s", p.value(x), e.Op, p.value(y))
}

// numberOp returns the Op of a min or max, which yaegi lacks, and of a conversion that it
// would round twice, or saturate otherwise than Go. It returns nil for any other expression.
func numberOp(e *core.Expr) rt.Op {
	switch {
	case e.Kind == core.Binary && (e.Op == core.Min || e.Op == core.Max):
		return rt.Extreme(e.Op == core.Max)
	case e.Kind != core.Convert:
		return nil
	}
	if from := reflect.Zero(e.Args[0].Type); e.Type.Kind() == reflect.Float32 && !from.CanFloat() && from.Type().Size() == 8 ||
		e.Type.Kind() == reflect.Int32 && from.CanFloat() {
		return rt.Convert(e.Type)
	}
	return nil
}
