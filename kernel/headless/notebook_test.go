package headless

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// savedByJupyter has the layout that nbformat writes, and fields that gradbook
// does not know.
const savedByJupyter = `{
 "cells": [
  {
   "attachments": {
    "a.png": {
     "image/png": "AAAA"
    }
   },
   "cell_type": "markdown",
   "metadata": {},
   "source": [
    "# Größe <b> & 😀\n",
    "![](attachment:a.png)"
   ]
  },
  {
   "cell_type": "code",
   "execution_count": 1,
   "metadata": {
    "z": 12345678901234567890123,
    "a": [
     1.0,
     1e-07,
     "\ud800"
    ]
   },
   "outputs": [
    {
     "name": "stdout",
     "output_type": "stream",
     "text": [
      "<é>\n"
     ]
    }
   ],
   "source": "print <é>"
  }
 ],
 "metadata": {
  "kernelspec": {
   "language": "go",
   "name": "mine"
  }
 },
 "nbformat": 4,
 "nbformat_minor": 0
}
`

func TestRunChangesNothingButOutputs(t *testing.T) {
	for name, text := range map[string]string{
		"plain":  savedByJupyter,
		"BOM":    "\uFEFF" + savedByJupyter,
		"CRLF":   strings.ReplaceAll(savedByJupyter, "\n", "\r\n"),
		"UTF-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(savedByJupyter)),
	} {
		equal(t, name, run(t.Context(), t, text, Options{}, nil).saved, savedByJupyter)
	}
}

func TestOnlyNewFormatsGetCellIDs(t *testing.T) {
	for minor := range 7 {
		text := fmt.Sprintf(`{"nbformat":4,"nbformat_minor":%d,"cells":[{"cell_type":"code","source":"print a","metadata":{"tags":["parameters"]}}]}`, minor)
		r := run(t.Context(), t, text, Options{Parameters: []Parameter{{"rate", "1"}}}, nil)
		want := 0
		if minor >= 5 {
			want = 2
		}
		equal(t, fmt.Sprint("ids in 4.", minor), strings.Count(r.saved, `"id"`), want)
	}
}

func TestRefusals(t *testing.T) {
	with := func(metadata string) string { return `{"nbformat":4,"cells":[],"metadata":` + metadata + `}` }
	for text, want := range map[string]string{
		``:                              "line 1",
		"{\n<<<<<<< HEAD":               "line 2",
		`[]`:                            "not a JSON object",
		`null`:                          `no "nbformat"`,
		"{\n\"\xe9\":1}":                "line 2 is not UTF-8",
		strings.Repeat("[", 20_000):     "exceeded max depth",
		`{"nbformat":3}`:                "nbformat 3",
		`{"nbformat":4}`:                `no "cells"`,
		`{"nbformat":4,"cells":[null]}`: "entry 1",
		`{"nbformat":4,"cells":[{"cell_type":"code","source":5}]}`: `"source"`,
		with(`{"kernelspec":{"name":"ir","language":"R"}}`):        `"R"`,
		with(`{"language_info":{"name":"julia"}}`):                 `"julia"`,
		with(`{"kernelspec":{"name":"python3"}}`):                  `"python3"`,
	} {
		_, err := Parse("nb.ipynb", []byte(text))
		contains(t, fmt.Sprint(err), "nb.ipynb: ", want)
	}
	path := filepath.Join(t.TempDir(), "huge.ipynb")
	must(0, os.WriteFile(path, nil, 0o600))
	must(0, os.Truncate(path, maxFileSize+1))
	_, err := Read(path)
	contains(t, fmt.Sprint(err), "limit of 512 MiB")
}

func TestGoFileIsOneCell(t *testing.T) {
	nb := must(Parse("train.go", []byte("\uFEFFa\n\nb\n")))
	if !nb.Script || len(nb.cells) != 1 || nb.cells[0].source != "a\n\nb\n" {
		t.Errorf("got %+v", nb)
	}
}
