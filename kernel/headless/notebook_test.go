package headless

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gradbook/gradbook/kernel"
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
  },
  "language_info": {
   "codemirror_mode": "go",
   "file_extension": ".go",
   "mimetype": "text/x-go",
   "name": "go",
   "pygments_lexer": "go",
   "version": "1.0"
  }
 },
 "nbformat": 4,
 "nbformat_minor": 0
}
`

func TestRunChangesNothingButOutputs(t *testing.T) {
	want := strings.Replace(savedByJupyter, `"1.0"`, fmt.Sprintf("%q", kernel.LanguageInfo()["version"]), 1)
	for name, text := range map[string]string{
		"plain":  savedByJupyter,
		"BOM":    "\uFEFF" + savedByJupyter,
		"CRLF":   strings.ReplaceAll(savedByJupyter, "\n", "\r\n"),
		"UTF-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(savedByJupyter)),
	} {
		equal(t, name, run(t.Context(), t, text, Options{}, nil).saved, want)
	}
}

func TestOldTimesAndStatusesAreRenewedOrCleared(t *testing.T) {
	const old = `"execution":{"iopub.status.busy":"2020"},"ExecuteTime":{"end_time":"2020"},"papermill":{"status":"2020"},"mine":1`
	r := run(t.Context(), t, `{"nbformat":4,"metadata":{"papermill":{"exception":"2020"}},"cells":[
		{"cell_type":"markdown","source":"An Exception in 2020","metadata":{"tags":["papermill-error-cell-tag"]}},
		{"cell_type":"markdown","metadata":{`+old+`}},
		{"cell_type":"code","source":"fail now","metadata":{`+old+`}},
		{"cell_type":"code","source":"print never","metadata":{`+old+`}}]}`, Options{}, nil)
	for text, want := range map[string]int{`2020"`: 0, `"mine"`: 3, `"shell.execute_reply"`: 1, `"language_info"`: 1, `"cell_type"`: 3} {
		equal(t, text, strings.Count(r.saved, text), want)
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
