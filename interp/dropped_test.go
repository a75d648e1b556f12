package interp

import "testing"

func TestADroppedErrorWarnsOnceForEachLine(t *testing.T) {
	const warning = " returned an error that nothing checks: disk full"
	n := open(t)
	n.do(`func save(...int) error { return errors.New("disk\nfull") }
func both[T any](v T) (T, error) { return v, save() }
type file struct{}
func (file) Close() error { return save() }
func (file) Sync() error { recover(); return save() }
func (file) Write([]byte) (int, error) { return 0, save() }
func epoch() {
	save()
}`)
	n.gives("for range 3 {\n\tsave()\n\tboth(1)\n}", "warning: cell 2, line 2: save"+warning+"\nwarning: cell 2, line 3: both"+warning)
	for range 2 {
		n.gives("epoch(); epoch()", "warning: cell 1, line 8: save"+warning)
	}
	for code, name := range map[string]string{
		"if true { (save)(1, 2) }": "save", "switch { default: save() }": "save", "select { default: save() }": "save",
		"if save(); true {}": "save", "for i := 0; i < 2; save() { i++ }": "save", "func() { again: save(); if false { goto again } }()": "save",
		"defer save([]int{1}...)": "save", "func() { f := file{}; defer f.Sync(); panic(1) }()": "f.Sync",
		"{ var w io.Writer = file{}; w.Write(nil) }": "w.Write", "{ func() error { return save() }() }": "the call",
	} {
		n.mentions(code, "line 1: "+name+warning)
	}
	out, _ := n.run("go save()")
	eventually(t, out, "save"+warning)
	n.do("for range 2 { _ = save(); file{}.Close(); defer file{}.Close(); fmt.Fprint(file{}, 1); os.Setenv(\"GRADBOOK_TEST\", \"\"); errors.Join() }")
	n.do("func() { nil := 1; save(); _ = nil }()")
}

func TestDroppedErrorsFollowARedefinition(t *testing.T) {
	n := open(t)
	n.do("func step() {}\nfunc loop[T any]() { step() }\nfunc train() { step(); loop[int]() }")
	n.do("func step() (int, error) { return 0, io.EOF }")
	n.mentions("train()", "line 2: step", "line 3: step", "EOF")
	n.do("func step() int { return 0 }")
	n.do("train()")
}
