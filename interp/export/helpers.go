package export

import "github.com/gradbook/gradbook/internal/system/buildinfo"

const module = buildinfo.Module

// helpers are the functions that a program may need beside the notebook's own.
var helpers = []struct{ name, text string }{
	{"must", `// ` + self + ` returns v, or panics with err.
func ` + self + `[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}`},
	{"keep", `// ` + self + ` saves the tensors in v from the end of the Scope that made them.
func ` + self + `[T any](v T) T {
	` + mark(markAdded, module+"/tensor") + `.KeepAll(v)
	return v
}`},
	{"attempt", `// ` + self + ` runs code that is expected to fail, and tells how it did.
func ` + self + `(code func()) {
	defer func() {
		if failure := recover(); failure != nil {
			` + mark(markAdded, "log") + `.Print(failure)
		}
	}()
	code()
}`},
	{"parseInto", `// ` + self + ` returns the parser of a flag that is one value, or a list of them with commas.
func ` + self + `(variable any) func(string) error {
	to := ` + reflect + `.ValueOf(variable).Elem()
	parse := func(text string, to ` + reflect + `.Value) error {
		if to.Kind() == ` + reflect + `.String {
			to.SetString(text)
			return nil
		}
		return ` + mark(markAdded, "encoding/json") + `.Unmarshal([]byte(text), to.Addr().Interface())
	}
	return func(text string) error {
		if to.Kind() != ` + reflect + `.Slice {
			return parse(text, to)
		}
		items := ` + stringsPackage + `.FieldsFunc(` + stringsPackage + `.Trim(text, "[]"), func(r rune) bool { return r == ',' })
		to.Set(` + reflect + `.MakeSlice(to.Type(), len(items), len(items)))
		for i, item := range items {
			if err := parse(` + stringsPackage + `.TrimSpace(item), to.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}
}`},
}

var self, reflect, stringsPackage = mark(markSelf, ""), mark(markAdded, "reflect"), mark(markAdded, "strings")
