package interp

import "testing"

func TestEarlierCodeSeesNewDefinitions(t *testing.T) {
	n := open(t)
	n.do("const unit, other = 1, 2\nscale := 10\nfunc rate() int { return 1 }\nfunc step() int { return unit * scale * rate() }\nheld := func() int { return step() + scale }")
	n.gives("scale := scale + 10\nfunc rate() int { return 2 }\nheld()", "60")
	n.gives("const unit = 3\nheld() + other", "142")
	n.gives("func show() string { return fmt.Sprint(scale) }\nshow()", `"20"`)
	n.mentions("scale := show() + \"!\"\nshow()", `"20!"`, "step is stale", "cell 1")
	n.fails("step()", "compile error", "step is stale")
	n.fails("held()", "step is stale")
	n.gives("scale := 1\nheld()", "7")
}

func TestDeclaringAgainInOneCell(t *testing.T) {
	n := open(t)
	n.gives("x := 1\nx := x + 1\nx := fmt.Sprint(x)\nx", `"2"`)
	n.gives("var f float64\nf, g := 1, 2\nf / 2", "0.5")
	n.gives("a, b := 1, 2\na, c := \"s\", a+b\nfmt.Println(a, c)", "s 3")
	n.gives("var (\n\tp = 1\n\tq, _ = p + 1, 0\n\t_ fmt.Stringer\n)\nq", "2")
	n.fails("func early() int { return late }\nearly()\nlate := 1", "late has no value", "in early")
	n.gives("late := 2\nearly()", "2")
}

func TestFailedDeclarationKeepsTheOldValue(t *testing.T) {
	n := open(t)
	n.do("x := 1")
	n.fails(`x := must(strconv.ParseFloat("?", 64))`, "invalid syntax")
	n.gives("x", "1")
}

func TestPointerKeepsTheOldVariable(t *testing.T) {
	n := open(t)
	n.do("x := 1\np := &x\n*p = 2")
	n.gives("x := x + 1\nfmt.Println(x, *p)", "3 2")
}

func TestMethodAddedLaterAppliesToOldValues(t *testing.T) {
	n := open(t)
	n.do("type T struct{ n int }\nv := T{1}\nall := []any{v, &v, []T{v}}\nseen := map[any]bool{v: true}\nfunc show() { fmt.Println(T{2}) }")
	n.gives("for range 5000 { _ = fmt.Sprint(v) }\nshow()", "{2}")
	n.gives("func (t T) String() string { return fmt.Sprint(\"T\", t.n) }\nfmt.Println(v, all, seen[v], all[0] == any(v))\nshow()", "T1 [T1 T1 [T1]] true true\nT2")
	n.gives("type T struct{ n int }\nfunc (t T) String() string { return \"new\" }\nfmt.Println(v, all[1].(*T))", "new new")
	n.gives("%drop T.String\nfmt.Println(v, all[0])", "{1} {1}")
}

func TestRerunDropsMethodsThatTheCellNoLongerHas(t *testing.T) {
	n := open(t)
	n.id = "a"
	n.do("type T int\nfunc (T) String() string { return \"named\" }")
	n.gives("v := T(1)\nfmt.Println(v)", "named")
	n.id = "a"
	n.do("type T int")
	n.gives("fmt.Println(v)", "1")
}

func TestChangedTypeMakesValuesStaleAndLosesNothing(t *testing.T) {
	n := open(t)
	n.do("type P struct{ x int }\nfunc (p P) get() int { return p.x }\nfunc origin() P { return P{} }\np := P{7}\nvar held interface{ get() int } = p")
	n.mentions("type P struct{ y string }", "p is stale (its type, P, has changed)", "P.get is stale")
	n.fails("p", "p is stale")
	n.fails("origin().get()", "P.get is stale")
	n.fails("held.get()", "stale")
	n.gives(`fmt.Printf("%+v", origin())`, "{y:}")
	n.gives("type P struct{ x int }\n", "")
	n.gives("p.get() + held.get()", "14")
}

func TestShadowingAPromotedMethod(t *testing.T) {
	n := open(t)
	n.do("type inner struct{}\nfunc (inner) Name() string { return \"inner\" }\ntype outer struct{ inner }")
	n.do("o := outer{}\nvar i interface{ Name() string } = o\nfunc name() string { return o.Name() }")
	n.gives("func (outer) Name() string { return \"outer\" }\nfmt.Println(name(), i.Name())", "outer outer")
}

func TestRedefinedGenericsReachLiveInstances(t *testing.T) {
	n := open(t)
	n.do("type Box[T any] struct{ v T }\nfunc (b Box[T]) String() string { return \"one\" }\nfunc Twice[T int | string](v T) T { return v + v }")
	n.do("var s fmt.Stringer = Box[time.Month]{}\nf := func() int { return Twice(2) }\nfunc g() string { return Twice(\"a\") }")
	n.gives("func (b Box[T]) String() string { return fmt.Sprintf(\"%T\", b.v) }\nfunc Twice[T int | string](v T) T { return v }\nfmt.Println(s, f(), g())", "time.Month 2 a")
}

func TestClosureOverAVariableOfAnotherTypeIsStale(t *testing.T) {
	n := open(t)
	n.do("w := 1\nget := func() int { return w }\nfunc f(int) {}\ncall := func() { f(1) }")
	n.do("w := \"s\"\nfunc f(string) {}")
	n.fails("get()", "stale", "w has changed", "run cell 1 again")
	n.fails("call()", "stale", "f has changed", "run cell 1 again")

	n.do("type P struct{ x int }")
	n.rerun().do("p := P{}")
	n.do("read := func() int { return p.x }")
	n.mentions("type P struct{ x, y int }", "p is stale")
	n.rerun().do("p := P{}")
	n.fails("read()", "p has changed", "run cell 7 again")
}

func TestANameCanChangeItsKind(t *testing.T) {
	n := open(t)
	n.do("f := func() int { return 1 }\nfunc g() int { return f() }")
	n.gives("func f() int { return 2 }\ng()", "2")
	n.gives("f := func() int { return 3 }\ng()", "3")
	n.gives("type f = int\nf(4)", "warning: g is stale (missing argument in conversion to f): correct cell 1 and run it again\n4")
}
