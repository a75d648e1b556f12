package symbols

import (
	"archive/zip"
	"io"
	"strings"
	"sync"
)

// An archive holds PATH.types, a package's export data, and PATH.docs, its doc
// comments as a JSON object.
type archive struct {
	files func() map[string]*zip.File
}

func newArchive(data string) *archive {
	return &archive{sync.OnceValue(func() map[string]*zip.File {
		r, err := zip.NewReader(strings.NewReader(data), int64(len(data)))
		if err != nil {
			panic("the embedded type data is damaged: " + err.Error())
		}
		files := map[string]*zip.File{}
		for _, f := range r.File {
			files[f.Name] = f
		}
		return files
	})}
}

// read returns a file's content, or nil if there is no such file.
func (a *archive) read(name string) ([]byte, error) {
	f := a.files()[name]
	if f == nil {
		return nil, nil
	}
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
