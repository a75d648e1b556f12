package headless

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gradbook/gradbook/internal/system/atomicfile"
)

const (
	// maxFileSize is the largest notebook that is read.
	maxFileSize = 512 << 20
	// firstWithIDs is the minor version of nbformat 4 from which cells have ids.
	firstWithIDs = 5
)

// fields is a JSON object whose values stay as they were written, so that what is
// not understood here is saved unchanged.
type fields map[string]json.RawMessage

// get reads a field into v, which a missing field leaves alone.
func (f fields) get(name string, v any) error {
	raw, ok := f[name]
	if !ok {
		return nil
	}
	if json.Unmarshal(raw, v) != nil {
		return fmt.Errorf("the field %q has the wrong form", name)
	}
	return nil
}

func (f fields) set(name string, v any) {
	var b bytes.Buffer
	if err := encode(&b, v, ""); err != nil {
		panic(err) // every value here came from JSON or from kernel's content functions
	}
	f[name] = b.Bytes()
}

func encode(w io.Writer, v any, indent string) error {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	e.SetIndent("", indent)
	return e.Encode(v)
}

// multiline is text that a notebook holds as a string or as a list of lines.
type multiline string

func (m *multiline) UnmarshalJSON(raw []byte) error {
	var lines []string
	if json.Unmarshal(raw, &lines) == nil {
		*m = multiline(strings.Join(lines, ""))
		return nil
	}
	return json.Unmarshal(raw, (*string)(m))
}

func splitLines(text string) []string { return slices.AppendSeq([]string{}, strings.Lines(text)) }

// A Notebook is a notebook file in nbformat 4, or a Go file as a notebook of one
// cell.
type Notebook struct {
	Name   string // for messages
	Kernel string // the kernelspec that the notebook names, if any
	Script bool   // it came from a Go file

	fields fields
	minor  int
	cells  []*cell
}

type cell struct {
	fields fields
	isCode bool
	id     string
	source string
	tags   []string
	timed  bool // the file held the times of an earlier run
}

func (c *cell) tagged(tag string) bool { return c.isCode && slices.Contains(c.tags, tag) }

// A Cell is the text of a cell of code or of Markdown.
type Cell struct {
	Code   bool
	Source string
	Tags   []string
}

// Cells returns the notebook's cells, but for raw ones and what earlier runs have added.
func (nb *Notebook) Cells() (cells []Cell) {
	for _, c := range nb.cells {
		var kind string
		_ = c.fields.get("cell_type", &kind) // it was read before
		if (c.isCode || kind == "markdown") && !slices.Contains(c.tags, tagOldError) && !c.tagged(tagInjected) {
			cells = append(cells, Cell{c.isCode, c.source, c.tags})
		}
	}
	return cells
}

// Read reads a notebook, or a Go file if the path ends in .go.
func Read(path string) (*Notebook, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	tooLarge := fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileSize>>20)
	if info, err := f.Stat(); err == nil && info.Size() > maxFileSize {
		return nil, tooLarge
	}
	text, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, tooLarge
	}
	return Parse(path, text)
}

// Parse is Read for text that is at hand.
func Parse(name string, text []byte) (*Notebook, error) {
	nb := &Notebook{Name: name, Script: strings.EqualFold(filepath.Ext(name), ".go")}
	text, err := toUTF8(text)
	switch {
	case err != nil:
	case nb.Script:
		nb.fromScript(string(text))
	default:
		err = nb.parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return nb, nil
}

// toUTF8 removes a byte-order mark, and decodes the UTF-16 that Windows tools write.
func toUTF8(text []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), text)
	if err != nil {
		return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", 1+bytes.Count(text, []byte("\n")))
	}
	return text, nil
}

func (nb *Notebook) fromScript(code string) {
	nb.fields, nb.minor = fields{}, firstWithIDs
	nb.fields.set("nbformat", 4)
	nb.fields.set("nbformat_minor", nb.minor)
	nb.fields.set("metadata", map[string]any{
		"kernelspec": map[string]string{"name": "gradbook", "display_name": "Go (gradbook)", "language": "go"},
	})
	nb.cells = []*cell{nb.newCell(code)}
}

func (nb *Notebook) newCell(code string, tags ...string) *cell {
	c := &cell{fields: fields{}, isCode: true, source: code, tags: tags}
	c.fields.set("cell_type", "code")
	c.fields.set("source", splitLines(code))
	if len(tags) > 0 {
		c.fields.set("metadata", map[string]any{"tags": tags})
	}
	nb.complete(c)
	return c
}

// complete adds what the format requires and a hand-written cell may lack.
func (nb *Notebook) complete(c *cell) {
	required := map[string]any{"metadata": fields{}, "source": ""}
	if c.isCode {
		required["outputs"], required["execution_count"] = []any{}, nil
	}
	if nb.minor >= firstWithIDs {
		required["id"] = strings.ToLower(rand.Text()[:8])
	}
	for name, value := range required {
		if _, ok := c.fields[name]; !ok {
			c.fields.set(name, value)
		}
	}
}

func (nb *Notebook) parse(text []byte) error {
	if err := json.Unmarshal(text, &nb.fields); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line := 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
			return fmt.Errorf("not a notebook or a .go file: line %d: %w", line, err)
		}
		return errors.New("not a notebook: it is not a JSON object")
	}
	var major int
	var cells []fields
	if err := errors.Join(nb.fields.get("nbformat", &major), nb.fields.get("nbformat_minor", &nb.minor)); err != nil {
		return err
	}
	switch {
	case major == 0:
		return errors.New(`not a notebook: it has no "nbformat" field`)
	case major != 4:
		return fmt.Errorf("nbformat %d is not read; convert it with: jupyter nbconvert --to notebook --nbformat 4", major)
	}
	if err := nb.checkLanguage(); err != nil {
		return err
	}
	if err := nb.fields.get("cells", &cells); err != nil {
		return err
	}
	if cells == nil {
		return errors.New(`not a notebook: it has no "cells" list`)
	}
	for i, f := range cells {
		c, err := parseCell(f)
		if err != nil {
			return fmt.Errorf("entry %d of the cells: %w", i+1, err)
		}
		nb.complete(c)
		nb.cells = append(nb.cells, c)
	}
	nb.fields.set("nbformat_minor", nb.minor)
	if _, ok := nb.fields["metadata"]; !ok {
		nb.fields.set("metadata", fields{})
	}
	return nil
}

func (nb *Notebook) checkLanguage() error {
	var metadata struct {
		Kernelspec   struct{ Name, Language string }
		LanguageInfo struct{ Name string } `json:"language_info"`
	}
	if err := nb.fields.get("metadata", &metadata); err != nil {
		return err
	}
	nb.Kernel = metadata.Kernelspec.Name
	language := metadata.Kernelspec.Language
	if language == "" {
		language = metadata.LanguageInfo.Name
	}
	if language == "" && !strings.Contains(nb.Kernel, "gradbook") && !strings.HasPrefix(nb.Kernel, "go") {
		language = nb.Kernel
	}
	if language != "" && !strings.EqualFold(language, "go") && !strings.EqualFold(language, "golang") {
		return fmt.Errorf("this notebook is for %q, and gradbook runs Go", language)
	}
	return nil
}

func parseCell(f fields) (*cell, error) {
	var kind string
	if err := f.get("cell_type", &kind); err != nil || kind == "" {
		return nil, errors.New(`it has no "cell_type"`)
	}
	c := &cell{fields: f, isCode: kind == "code"}
	var source multiline
	var metadata struct{ Tags []string }
	if err := errors.Join(f.get("source", &source), f.get("metadata", &metadata), f.get("id", &c.id)); err != nil && c.isCode {
		return nil, err
	}
	c.source, c.tags = string(source), metadata.Tags
	return c, nil
}

// write saves the notebook atomically, laid out as Jupyter does it.
func (nb *Notebook) write(path string) error {
	cells := make([]fields, len(nb.cells))
	for i, c := range nb.cells {
		cells[i] = c.fields
	}
	nb.fields.set("cells", cells)
	return atomicfile.Write(path, func(w io.Writer) error { return encode(w, nb.fields, " ") })
}
