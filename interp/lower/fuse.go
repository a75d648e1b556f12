package lower

import (
	"reflect"
	"slices"
	"strings"
)

// fuse saves yaegi a copy for each value that only passes through a register: an
// operation reads its operands from their places, and writes its result to its place.
func (f *function) fuse() {
	mentions := map[reg]int{}
	for _, b := range f.blocks {
		for _, s := range b.withCondition() {
			for _, r := range s.registers() {
				mentions[r]++
			}
		}
	}
	for _, b := range f.blocks {
		list := b.withCondition()
		for i := len(list) - 2; i >= 0; i-- {
			s := list[i]
			if len(s.defines) != 1 || mentions[s.defines[0]] != 2 || f.registers[s.defines[0]].typ.Kind() == reflect.Func {
				continue
			}
			if use := fusable(s, list[i+1:]); use != nil {
				use.code = strings.Replace(use.code, s.defines[0].String(), s.code, 1)
				if s.role == computes {
					use.role = computesAndStores
				}
				list = slices.Delete(list, i, i+1)
			}
		}
		b.statements, b.condition = list[:len(list)-1], list[len(list)-1].code
	}
}

// fusable returns the statement that can take the code of s in place of its register.
func fusable(s statement, later []statement) *statement {
	r := s.defines[0].String()
	if s.role == computes && later[0].role == stores && strings.HasSuffix(later[0].code, " = "+r) {
		return &later[0]
	}
	for i := 0; s.role == loads && i < len(later); i++ {
		next := &later[i]
		before, after, used := strings.Cut(" "+next.code+" ", r)
		// As an operand it stands between spaces, or in a call's parentheses.
		whole := used && (strings.HasSuffix(before, " ") || next.role == calls && strings.HasSuffix(before, "(")) && strings.ContainsAny(after[:1], " ,)")
		if whole && next.role >= computes {
			return next
		}
		if used || next.role == other || next.role > computes {
			return nil // memory may change here
		}
	}
	return nil
}
