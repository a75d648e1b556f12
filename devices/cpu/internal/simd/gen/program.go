package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// The classes of register.
const (
	general = iota
	vector
	predicate

	classes
)

// A register is virtual until its function is complete.
type register struct {
	class       int
	overwritten bool      // it takes a second value
	same        *register // which stands in for it
	count       *register // the length of a mask of first lanes, where loads take no mask
	scalar      bool      // only its first element is set, and that stands for all

	first, last int // the instructions between which it is live
	name        string
}

type (
	word  = *register // a general register
	vec   = *register
	mask  = *register // a vector, or under AVX-512 a predicate
	label string
)

func (r *register) String() string {
	if r.same != nil {
		return r.same.name
	}
	return r.name
}

// A place is an address: base + index*scale + offset. With no base, it is in the frame.
type place struct {
	base, index   word
	scale, offset int
}

func at(base word) place { return place{base: base} }

func (p place) plus(offset int) place {
	p.offset += offset
	return p
}

func (p place) indexed(index word, scale int) place {
	p.index, p.scale = index, scale
	return p
}

// An instruction is text that can be printed once its registers have names.
type instruction struct {
	text      func() string // returns "" for one that does nothing
	registers []*register
	constant  vec   // the vector that it sets to what is the same in every copy of a loop's body
	label     label // which it is, or else jumps to
	isLabel   bool
}

// A program is the function in hand.
type program struct {
	code          []instruction
	labels, frame int
}

func (p *program) emit(text func() string, registers ...*register) {
	p.code = append(p.code, instruction{text: text, registers: slices.DeleteFunc(registers, func(r *register) bool { return r == nil })})
}

// invariant says that the latest instruction sets v to the same value in every copy of a body.
func (p *program) invariant(v vec) vec {
	p.code[len(p.code)-1].constant = v
	return v
}

func (p *program) newLabel(name string) label {
	p.labels++
	return label(fmt.Sprint(name, p.labels))
}

func (p *program) here(l label) label {
	p.code = append(p.code, instruction{text: func() string { return string(l) + ":" }, label: l, isLabel: true})
	return l
}

func (p *program) branch(mnemonic string, l label) {
	p.code = append(p.code, instruction{text: func() string { return mnemonic + " " + string(l) }, label: l})
}

// local returns room in the frame.
func (p *program) local(bytes int) place {
	p.frame += bytes
	return place{offset: p.frame - bytes}
}

// interleave writes several copies of straight-line code, with their instructions in
// turns. A long chain of dependent instructions fills the processor's scheduler
// before it reaches the next copy, so it cannot do this by itself.
func (p *program) interleave(copies int, body func(copy int)) {
	start := len(p.code)
	for i := range copies {
		body(i)
	}
	written := slices.Clone(p.code[start:])
	length := len(written) / copies
	p.code = p.code[:start]
	for line := range length {
		for c := range copies {
			first, i := written[line], written[c*length+line]
			if c > 0 && i.constant != nil && !i.constant.overwritten {
				i.constant.same = first.constant
				continue
			}
			p.code = append(p.code, i)
		}
	}
}

// lifetimes sets when each register is live, and returns them in the order of their births.
// One that is born before a loop and used in it lives to the loop's end.
func (p *program) lifetimes() (all []*register) {
	seen, tops := map[*register]bool{}, map[label]int{}
	for n, i := range p.code {
		for _, r := range i.registers {
			if r.same != nil {
				r = r.same
			}
			if !seen[r] {
				seen[r], r.first, all = true, n, append(all, r)
			}
			r.last = n
		}
		if i.isLabel {
			tops[i.label] = n
		} else if top, back := tops[i.label]; back {
			for _, r := range all {
				if r.first < top && r.last > top {
					r.last = n
				}
			}
		}
	}
	return all
}

// allocate names the registers, and reports whether there were enough. An instruction's
// result may take the name of an operand that it is the last to read.
func (p *program) allocate(names [classes][]string) bool {
	holders := map[string]*register{}
	for _, r := range p.lifetimes() {
		for _, name := range names[r.class] {
			holder := holders[name]
			if holder != nil && holder.last == r.first && holder.first < r.first {
				r.name = name // which makes a copy of it free
				break
			}
			if r.name == "" && (holder == nil || holder.last < r.first) {
				r.name = name
			}
		}
		if r.name == "" {
			return false
		}
		holders[r.name] = r
	}
	return true
}

func (p *program) print(out io.Writer) {
	for _, i := range p.code {
		if text := i.text(); i.isLabel {
			fmt.Fprintln(out, text)
		} else if text != "" {
			fmt.Fprintln(out, "\t"+strings.ReplaceAll(text, "\n", "\n\t"))
		}
	}
}

func numbered(prefix string, from, to int) (names []string) {
	for n := from; n <= to; n++ {
		names = append(names, fmt.Sprint(prefix, n))
	}
	return names
}
