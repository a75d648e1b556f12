package rt

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

// types makes Types as package lower does.
type types struct{ *Universe }

func newTypes(t *testing.T) types {
	u, err := NewUniverse()
	if err != nil {
		t.Fatal(err)
	}
	return types{u}
}

func (u types) of(text string, fill func(*Type)) *Type {
	t, fresh := u.Intern(text)
	if fresh {
		t.Text, _, _ = strings.Cut(text, "#")
		fill(t)
	}
	return t
}

func (u types) compiled(v any) *Type {
	r := reflect.TypeOf(v)
	return u.of(r.String(), func(t *Type) { t.Kind, t.Compiled, t.PkgPath = r.Kind(), r, r.PkgPath() })
}

func (u types) around(kind reflect.Kind, prefix string, elem *Type) *Type {
	return u.of(fmt.Sprint(prefix, elem.Text, "#", elem.ID), func(t *Type) { t.Kind, t.Elem = kind, elem })
}

func (u types) empty() *Type {
	return u.of("interface {}", func(t *Type) { t.Kind = reflect.Interface })
}

func (u types) structure(name string, fields func(self *Type) []Field) *Type {
	return u.of("main."+name, func(t *Type) {
		t.Kind, t.PkgPath, t.Declared = reflect.Struct, "main", true
		t.Fields = fields(t)
	})
}

func (u types) stringer() Signature {
	return Signature{"String", u.of("func() string", func(t *Type) { t.Kind, t.Out = reflect.Func, []*Type{u.compiled("")} })}
}

func (u types) says(text string) map[string]*Method {
	op := func([]reflect.Value) []reflect.Value { return results(reflect.ValueOf(text)) }
	return map[string]*Method{"String": {Type: u.stringer().Type, OnValue: true, Op: op}}
}

func zero(t *Type) any { return t.Box(reflect.Zero(t.Static())) }

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestATypeHasTwoFormsOfOneLayout(t *testing.T) {
	u := newTypes(t)
	node := u.structure("node", func(self *Type) []Field {
		return []Field{{Name: "Wait", Tag: `json:"w"`, Type: u.compiled(time.Second)}, {Name: "next", PkgPath: "main", Type: u.around(reflect.Pointer, "*", self)}}
	})
	static, dynamic := node.Static(), node.Dynamic()
	if static.Field(0).Type.Kind() != reflect.Int64 || static.Field(0).Type.NumMethod() > 0 || static.Field(1).Type.Elem() != static || !static.Field(1).IsExported() {
		t.Errorf("the static form has the fields %v and %v", static.Field(0), static.Field(1))
	}
	if got := fmt.Sprintf("%T %+[1]v %s", zero(node), dynamic.Field(0).Tag); got != `main.node {Wait:0s next:<nil>} json:"w"` || describe(dynamic) != node {
		t.Errorf("the dynamic form is %s", got)
	}
}

func TestANewMethodRenewsTheFormsThatUseItsType(t *testing.T) {
	u := newTypes(t)
	none := func(*Type) []Field { return nil }
	leaf, other := u.structure("leaf", none), u.structure("other", none)
	list := u.around(reflect.Slice, "[]", leaf)
	oldList, oldOther := list.Dynamic(), other.Dynamic()

	held, v := zero(leaf), u.Variable("v", u.empty())
	v.Bind(&held)
	if !leaf.SetMethods(u.says("one")) || list.Dynamic() == oldList || other.Dynamic() != oldOther {
		t.Fatal("the forms of leaf and []leaf, and no other, should be new")
	}
	if u.Renew(); fmt.Sprint(held) != "one" {
		t.Errorf("the variable prints as %v", held)
	}
	if leaf.SetMethods(u.says("two")) || fmt.Sprint(held) != "two" {
		t.Errorf("a new body needs no new form, and the variable prints as %v", held)
	}
}

func TestAReplacedTypeLetsGoOfItsCode(t *testing.T) {
	u := newTypes(t)
	var versions []*Type
	for i := range 3 {
		version := u.structure(fmt.Sprint("model#", i), func(*Type) []Field { return nil })
		version.SetMethods(u.says("current"))
		versions = append(versions, version)
	}
	if got := fmt.Sprint(zero(versions[0]), zero(versions[2])); !strings.Contains(got, "main.model has changed") || !strings.HasSuffix(got, "current") {
		t.Errorf("got %s", got)
	}
	if versions[0].methods.Load() != versions[1].methods.Load() {
		t.Error("the replaced types should share a table")
	}
}

func TestPromotedMethodsAreSharedByPlace(t *testing.T) {
	u := newTypes(t)
	embedded, pad := Field{Name: "Duration", Embedded: true, Type: u.compiled(time.Second)}, Field{Name: "N", Type: u.compiled(0)}
	declare := func(name string, fields ...Field) *Type {
		return u.structure(name, func(*Type) []Field { return fields })
	}
	a, b, c := declare("a", embedded), declare("b", embedded, pad), declare("c", pad, embedded)
	promoted := c.Promoted([]int{1}, u.stringer(), true)
	if first := a.Promoted([]int{0}, u.stringer(), true); first != b.Promoted([]int{0}, u.stringer(), true) || first == promoted {
		t.Error("a and b should share the method, and c should not")
	}
	if declare("d", Field{Name: "a", Embedded: true, Type: a}).Promoted([]int{0}, u.stringer(), true) != nil {
		t.Error("a method of a cell's own type counts as a compiled one")
	}
	c.SetMethods(map[string]*Method{"String": promoted})
	v := reflect.New(c.Static()).Elem()
	if v.Field(1).SetInt(int64(time.Hour)); fmt.Sprint(c.Box(v)) != "1h0m0s" {
		t.Errorf("got %v", c.Box(v))
	}
}

func TestAVariableIsItsNameAndType(t *testing.T) {
	u := newTypes(t)
	v, first, second := u.Variable("x", u.compiled(0)), 1, 2
	if v != u.Variable("x", u.compiled(0)) || v == u.Variable("x", u.compiled("")) || v.IsBound() {
		t.Fatal("the variables are mixed up")
	}
	v.Bind(&first)
	if v.Bind(&second); v.Value() != 2 || first != 1 {
		t.Errorf("the value is %v, and the old storage has %d", v.Value(), first)
	}
	if v.Unbind("gone"); v.Value() != nil || panicOf(v.Fail) != "gone" {
		t.Errorf("an unbound variable has %v, and fails with %s", v.Value(), panicOf(v.Fail))
	}
}
