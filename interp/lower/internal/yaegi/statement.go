package yaegi

import (
	"fmt"
	"reflect"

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
		p.assign(s, p.value(s.Args[0]))
	case core.Store:
		p.line("%s = %s", p.value(s.Args[0]), p.value(s.Args[1]))
	case core.Call:
		if typ := s.Args[0].Type; typ.NumOut() == 1 && typ.Out(0).Kind() == reflect.Func {
			p.callOp(s, "call", func(args []reflect.Value) []reflect.Value { return args[0].Call(args[1:]) }, s.Args, typ.Out(0))
		} else {
			p.call(s, p.value(s.Args[0]), s.Args[1:])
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

func (p *printer) call(s *core.Statement, fn string, args []*core.Expr) {
	if s.Line != 0 && s.Line != p.marked {
		p.marked = s.Line
		p.line("*at = %d", s.Line)
	}
	if p.assign(s, fmt.Sprintf("%s(%s)", fn, list(args, p.value))); s.Polls {
		p.poll(s)
	}
}

func (p *printer) apply(s *core.Statement) {
	switch o := s.Operation; {
	case o.Name == core.Hold && o.From.Kind != reflect.Interface && o.From.IsPlain():
		p.assign(s, p.value(s.Args[0]))
	case o.Name == core.Append && s.Args[0].Type == s.Args[1].Type && s.Args[0].Type.Elem().Size() > 0 && !p.body.Registers[s.Defines[0]].Heavy:
		to, more := p.inVariable(s.Args[0]), p.inVariable(s.Args[1])
		length := p.scratch(intType, fmt.Sprintf("len(%s) + len(%s)", to, more))
		p.failIf(s, fmt.Sprintf("%s > cap(%s)", length, to), fmt.Sprintf("%s(%s, %s)", p.op("reserve", rt.ReserveAppend, s.Args), to, more))
		p.assign(s, fmt.Sprintf("append(%s, %s...)", to, more))
	default:
		p.callOp(s, string(o.Name), o.Op, s.Args, o.Results...)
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
		return p.convert(e)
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
	case e.Op == core.Min || e.Op == core.Max:
		return fmt.Sprintf("%s(%s)", p.op(string(e.Op), rt.Extreme(e.Op == core.Max), e.Args, e.Type), list(e.Args, p.value))
	case y.Kind == core.Zero:
		return fmt.Sprintf("%s %s nil", p.inVariable(x), e.Op)
	case e.Op == "<<" || e.Op == ">>" || y.Kind == core.Constant && (x.Kind == core.Constant || y.Value.IsZero()):
		return fmt.Sprintf("%s %s %s", p.inVariable(x), e.Op, p.inVariable(y))
	}
	return fmt.Sprintf("%s %s %s", p.value(x), e.Op, p.value(y))
}

// convert leaves to an Op what yaegi would round twice, or saturate otherwise than Go.
func (p *printer) convert(e *core.Expr) string {
	from := reflect.Zero(e.Args[0].Type)
	if e.Type.Kind() == reflect.Float32 && !from.CanFloat() && from.Type().Size() == 8 || e.Type.Kind() == reflect.Int32 && from.CanFloat() {
		return fmt.Sprintf("%s(%s)", p.op("convert", rt.Convert(e.Type), e.Args, e.Type), p.value(e.Args[0]))
	}
	return fmt.Sprintf("%s(%s)", p.typeName(e.Type), p.inVariable(e.Args[0]))
}
