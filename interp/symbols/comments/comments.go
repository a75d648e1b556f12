// Package comments collects the doc comments of a package's exported names. It is
// not public API.
package comments

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
)

// Read parses Go files and returns their doc comments by name: "" for the
// package, "Name", and "Type.Member" for a method or field.
func Read(paths []string) (map[string]string, error) {
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return Of(files), nil
}

// Of is Read for files that are parsed already.
func Of(files []*ast.File) map[string]string {
	docs := table{}
	for _, file := range files {
		if file.Doc != nil {
			docs[""] = file.Doc.Text()
		}
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				docs.add(Receiver(decl), decl.Name, decl.Doc)
			case *ast.GenDecl:
				docs.addGroup(decl)
			}
		}
	}
	return docs
}

// Receiver returns the name of a method's type, or "" for a function.
func Receiver(decl *ast.FuncDecl) (name string) {
	if decl.Recv != nil && len(decl.Recv.List) > 0 {
		ast.Inspect(decl.Recv.List[0].Type, func(n ast.Node) bool {
			if id, ok := n.(*ast.Ident); ok && name == "" {
				name = id.Name
			}
			return name == ""
		})
	}
	return name
}

type table map[string]string

func (docs table) add(owner string, name *ast.Ident, doc *ast.CommentGroup) {
	switch {
	case doc == nil || !name.IsExported():
	case owner == "":
		docs[name.Name] = doc.Text()
	case token.IsExported(owner):
		docs[owner+"."+name.Name] = doc.Text()
	}
}

func (docs table) addGroup(decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				docs.add("", name, cmp.Or(spec.Doc, spec.Comment, decl.Doc))
			}
		case *ast.TypeSpec:
			docs.add("", spec.Name, cmp.Or(spec.Doc, decl.Doc))
			members := &ast.FieldList{}
			switch t := spec.Type.(type) {
			case *ast.StructType:
				members = t.Fields
			case *ast.InterfaceType:
				members = t.Methods
			}
			for _, field := range members.List {
				for _, name := range field.Names {
					docs.add(spec.Name.Name, name, cmp.Or(field.Doc, field.Comment))
				}
			}
		}
	}
}
