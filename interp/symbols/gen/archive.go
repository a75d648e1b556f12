package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"go/token"

	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"

	"github.com/gradbook/gradbook/interp/symbols/comments"
)

// archive returns a zip file of the packages' type data and, if wanted, their doc
// comments. It holds no position, path or time, so it depends on the source alone.
func archive(pkgs []*packages.Package, docs bool) ([]byte, error) {
	var data bytes.Buffer
	z := zip.NewWriter(&data)
	for _, p := range pkgs {
		w, err := z.Create(p.PkgPath + ".types")
		if err != nil {
			return nil, err
		}
		if err := gcexportdata.Write(w, token.NewFileSet(), p.Types); err != nil {
			return nil, err
		}
		if !docs {
			continue
		}
		table, err := comments.Read(p.GoFiles)
		if err != nil {
			return nil, err
		}
		if w, err = z.Create(p.PkgPath + ".docs"); err != nil {
			return nil, err
		}
		if err := json.NewEncoder(w).Encode(table); err != nil {
			return nil, err
		}
	}
	err := z.Close()
	return data.Bytes(), err
}
