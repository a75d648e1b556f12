package core

import "slices"

// Release notes where each heavy register dies, so that a sweep finds only what the
// program can still use. A return releases everything, and the cells of the results
// last until then.
func (f *Function) Release() {
	in, cells := f.Liveness(), f.ResultCells()
	dying := func(candidates, live Set) []Reg {
		return slices.DeleteFunc(candidates.Sorted(), func(r Reg) bool {
			return r == Blank || !f.Registers[r].Heavy || live[r] || slices.Contains(cells, r)
		})
	}
	for _, b := range f.Blocks {
		live := in.atEnd(b)
		if b.Condition != nil {
			for _, next := range b.Successors {
				next.Releases = dying(live, in[next])
			}
		}
		for i := range slices.Backward(b.Statements) {
			s, touched := &b.Statements[i], Set{}
			s.EachRead(touched.add)
			for _, r := range s.Defines {
				touched.add(r)
			}
			if len(b.Successors) > 0 || i < len(b.Statements)-2 {
				s.Releases = dying(touched, live)
			}
			live.stepBack(s)
		}
	}
}

// SkipEmpty returns the first block with something to do on the way from b.
func (b *Block) SkipEmpty() *Block {
	for len(b.Statements)+len(b.Releases) == 0 && len(b.Successors) == 1 { // a loop has its poll, so this ends
		b = b.Successors[0]
	}
	return b
}
