package check

import (
	"crypto/sha256"
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A printer writes types as package reflect does, which is also valid Go. It
// leaves the names of declared types to a function.
type printer struct {
	strings.Builder
	name      func(*types.Named) string
	argument  func(*types.Named) string    // for the names inside type arguments, if different
	alias     func(*types.TypeName) string // if set, it names an embedded alias
	qualified bool                         // an unexported member of another package is written with that package
	parameter func(*types.TypeParam)       // if set, it is told of each type parameter
}

func (p *printer) text(t types.Type) string {
	p.Reset()
	p.write(t)
	return p.String()
}

func (p *printer) write(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		p.WriteString(types.Typ[t.Kind()].String())
	case *types.Pointer:
		p.around("*", t.Elem(), "")
	case *types.Slice:
		p.around("[]", t.Elem(), "")
	case *types.Array:
		p.around(fmt.Sprintf("[%d]", t.Len()), t.Elem(), "")
	case *types.Map:
		p.around("map[", t.Key(), "]")
		p.write(t.Elem())
	case *types.Chan:
		p.WriteString([]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()])
		if inner, ok := types.Unalias(t.Elem()).(*types.Chan); ok && inner.Dir() == types.RecvOnly && t.Dir() == types.SendRecv {
			p.around("(", inner, ")")
		} else {
			p.write(t.Elem())
		}
	case *types.Signature:
		p.WriteString("func")
		p.signature(t)
	case *types.Struct:
		p.members("struct", t.NumFields(), func(i int) {
			if p.field(t.Field(i)); t.Tag(i) != "" {
				p.WriteString(" " + strconv.Quote(t.Tag(i)))
			}
		})
	case *types.Interface:
		p.members("interface", t.NumMethods(), func(i int) {
			p.WriteString(p.member(t.Method(i)))
			p.signature(t.Method(i).Signature())
		})
	case *types.Named:
		p.named(t)
	case *types.TypeParam:
		if p.WriteString(t.Obj().Name()); p.parameter != nil {
			p.parameter(t)
		}
	default:
		p.WriteString(t.String())
	}
}

func (p *printer) member(obj types.Object) string {
	if p.qualified && !obj.Exported() && obj.Pkg() != nil && obj.Pkg().Path() != "main" {
		return obj.Id()
	}
	return obj.Name()
}

// field writes a field. One that is embedded through an alias has the alias's name.
func (p *printer) field(f *types.Var) {
	base, star := f.Type(), ""
	if pointer, ok := base.(*types.Pointer); ok {
		base, star = pointer.Elem(), "*"
	}
	alias, isAlias := base.(*types.Alias)
	switch {
	case !f.Embedded():
		p.around(p.member(f)+" ", f.Type(), "")
	case !isAlias || alias.Obj().Pkg() == nil:
		p.write(f.Type())
	case p.alias != nil:
		p.WriteString(star + p.alias(alias.Obj()))
	default:
		p.around(f.Name()+" = ", f.Type(), "")
	}
}

func (p *printer) around(before string, t types.Type, after string) {
	p.WriteString(before)
	p.write(t)
	p.WriteString(after)
}

func (p *printer) named(t *types.Named) {
	if t.Obj().Pkg() == nil {
		p.WriteString(t.Obj().Name())
		return
	}
	p.WriteString(p.name(t))
	if t.TypeArgs().Len() == 0 {
		return
	}
	if outer := p.name; p.argument != nil {
		p.name = p.argument
		defer func() { p.name = outer }()
	}
	separator := "["
	for arg := range t.TypeArgs().Types() {
		p.around(separator, arg, "")
		separator = ","
	}
	p.WriteString("]")
}

func (p *printer) members(keyword string, n int, member func(i int)) {
	p.WriteString(keyword + " {")
	for i := range n {
		p.WriteString(" ")
		member(i)
		p.WriteString(map[bool]string{true: ";", false: " "}[i < n-1])
	}
	p.WriteString("}")
}

func (p *printer) signature(s *types.Signature) {
	p.tuple(s.Params(), s.Variadic())
	switch s.Results().Len() {
	case 0:
	case 1:
		p.around(" ", s.Results().At(0).Type(), "")
	default:
		p.WriteString(" ")
		p.tuple(s.Results(), false)
	}
}

func (p *printer) tuple(t *types.Tuple, variadic bool) {
	p.WriteString("(")
	for i := range t.Len() {
		if i > 0 {
			p.WriteString(", ")
		}
		if last, ok := t.At(i).Type().(*types.Slice); ok && variadic && i == t.Len()-1 {
			p.around("...", last.Elem(), "")
		} else {
			p.write(t.At(i).Type())
		}
	}
	p.WriteString(")")
}

func byPath(t *types.Named) string { return t.Obj().Pkg().Path() + "." + t.Obj().Name() }

// ReflectText returns the name that %T gives a type.
func ReflectText(t types.Type) string {
	p := printer{name: func(t *types.Named) string { return t.Obj().Pkg().Name() + "." + t.Obj().Name() }, argument: byPath}
	return p.text(t)
}

// Text returns a type as a cell would write it.
func Text(t types.Type) string { return types.TypeString(t, qualifier) }

func qualifier(p *types.Package) string {
	if p.Path() == "main" {
		return ""
	}
	return p.Name()
}

func isLocal(obj *types.TypeName) bool { return obj.Parent() != obj.Pkg().Scope() }

// spell returns a type as source code, and adds the packages that it names to
// imports. It fails for a type that only one function can name.
func spell(t types.Type, imports map[string]string) (text string, ok bool) {
	ok = true
	name := func(obj *types.TypeName) string {
		path := obj.Pkg().Path()
		if ok = ok && !isLocal(obj); path == "main" {
			return obj.Name()
		}
		return aliasOf(path, imports) + "." + obj.Name()
	}
	p := printer{name: func(t *types.Named) string { return name(t.Obj()) }, alias: name}
	text = p.text(t)
	return text, ok
}

// aliasOf imports a package under a name that no cell uses.
func aliasOf(path string, imports map[string]string) string {
	alias := fmt.Sprintf("_%x", sha256.Sum256([]byte(path)))[:13]
	imports[alias] = path
	return alias
}

// Fingerprint returns a text that two types share if they are identical in every
// part, even when different cells declared them. Methods are no part of it.
func (u *Unit) Fingerprint(t types.Type) string {
	var queue []*types.Named
	seen := map[*types.Named]bool{}
	p := printer{name: func(t *types.Named) string {
		if t = t.Origin(); !u.Interprets(t.Obj().Pkg()) {
			return byPath(t)
		}
		if !seen[t] {
			seen[t], queue = true, append(queue, t)
		}
		if isLocal(t.Obj()) {
			return byPath(t) + "@" + u.place(t.Obj().Pos()) + u.instanceOf(t.Obj())
		}
		return byPath(t)
	}}
	p.qualified = true
	text, definitions := p.text(t), map[string]bool{}
	for i := 0; i < len(queue); i++ {
		definitions[p.text(queue[i])+"="+p.text(queue[i].Underlying())] = true
	}
	if len(definitions) == 0 {
		return text
	}
	return fmt.Sprintf("%s#%x", text, sha256.Sum256([]byte(strings.Join(slices.Sorted(maps.Keys(definitions)), "\n"))))
}

// NamesLocalType reports whether a fingerprint may be that of a type that a function
// declares, or that has such a type as a type argument.
func NamesLocalType(fingerprint string) bool { return strings.Contains(fingerprint, "@") }
