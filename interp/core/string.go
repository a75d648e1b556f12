package core

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

func (r Reg) String() string {
	if r == Blank {
		return "_"
	}
	return fmt.Sprint("r", int(r))
}

func join[T any](list []T) string {
	parts := make([]string, len(list))
	for i, v := range list {
		parts[i] = fmt.Sprint(v)
	}
	return strings.Join(parts, ", ")
}

func (e *Expr) String() string {
	switch e.Kind {
	case Read:
		return e.Reg.String()
	case Constant:
		if e.Name != "" {
			return e.Name
		}
		return fmt.Sprintf("%#v", e.Value)
	case Zero:
		if e.Type.Kind() <= reflect.Complex128 {
			return fmt.Sprint(reflect.Zero(e.Type))
		}
		return "zero"
	case Deref:
		return fmt.Sprintf("(*%s)", e.Args[0])
	case Field:
		return fmt.Sprintf("%s.%d", e.Args[0], e.Field)
	case Index:
		return fmt.Sprintf("%s[%s]", e.Args[0], e.Args[1])
	case Unary:
		return fmt.Sprint(e.Op, e.Args[0].String())
	case Binary:
		return fmt.Sprintf("%s %s %s", e.Args[0], e.Op, e.Args[1])
	case Convert:
		return fmt.Sprintf("%s(%s)", e.Type, e.Args[0])
	}
	return fmt.Sprintf("%s(%s)", []string{"len", "cap", "&", "whole", "new"}[e.Kind-Length], join(e.Args))
}

func (s Statement) String() (text string) {
	switch s.Do {
	case Assign:
		text = s.Args[0].String()
	case Store:
		text = fmt.Sprintf("%s = %s", s.Args[0], s.Args[1])
	case Call:
		text = fmt.Sprintf("%s(%s)", s.Args[0], join(s.Args[1:]))
	case Apply:
		text = fmt.Sprintf("%s(%s)", s.Operation.Name, join(s.Args))
	case Check:
		text = fmt.Sprintf("check %s %s", []string{"notNil", "notZero", "notNegative", "inRange"}[s.Guard.Test], join(s.Args))
	default:
		text = strings.TrimSpace([]string{"poll ", "keep ", "return "}[s.Do-Poll] + join(s.Args))
	}
	if len(s.Defines) > 0 {
		text = join(s.Defines) + " = " + text
	}
	if s.Polls {
		text += "; poll"
	}
	if len(s.Releases) > 0 {
		text += "; release " + join(s.Releases)
	}
	if s.Line != 0 {
		text += fmt.Sprint("  // line ", s.Line)
	}
	return text
}

// Busy returns the blocks that have something to do, the entry first.
func (f *Function) Busy() []*Block {
	return slices.DeleteFunc(slices.Clone(f.Blocks), func(b *Block) bool { return b != f.Blocks[0] && b.SkipEmpty() != b })
}

// String lists the blocks, with one statement on each line.
func (f *Function) String() string {
	var w strings.Builder
	blocks := f.Busy()
	for i, b := range blocks {
		fmt.Fprintf(&w, "b%d:\n", i)
		if len(b.Releases) > 0 {
			fmt.Fprintf(&w, "\trelease %s\n", join(b.Releases))
		}
		for _, s := range b.Statements {
			fmt.Fprintf(&w, "\t%s\n", s)
		}
		label := func(i int) int { return slices.Index(blocks, b.Successors[i].SkipEmpty()) }
		if b.Condition != nil {
			fmt.Fprintf(&w, "\tif %s goto b%d else b%d\n", b.Condition, label(0), label(1))
		} else if len(b.Successors) > 0 {
			fmt.Fprintf(&w, "\tgoto b%d\n", label(0))
		}
	}
	return w.String()
}
