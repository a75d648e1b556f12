package kernel

import (
	"encoding/json"
	"maps"
	"runtime"
	"strings"

	"github.com/gradbook/gradbook/internal/show/output"
)

// The functions here give values the form that they have both in a message and in
// a notebook file. No map or list is ever null, which would crash papermill.

// ProgressKey marks the metadata of a progress bar, so that a saved notebook still
// tells which outputs depend on the clock.
const ProgressKey = "gradbook_progress"

// BundleContent returns the "data" and "metadata" of a result or a display.
func BundleContent(b output.Bundle) map[string]any {
	data := make(object, len(b.Data))
	for mime, text := range b.Data {
		data[mime] = text
		if (mime == "application/json" || strings.HasSuffix(mime, "+json")) && json.Valid([]byte(text)) {
			data[mime] = json.RawMessage(strings.ToValidUTF8(text, "\uFFFD"))
		}
	}
	metadata := object{}
	if _, err := json.Marshal(b.Metadata); err == nil { // a NaN, say, must not cost the picture
		maps.Copy(metadata, b.Metadata)
	}
	if b.Progress != nil {
		metadata[ProgressKey] = true
	}
	return object{"data": data, "metadata": metadata}
}

// Report returns the lines that tell a user of the failure.
func (f *Failure) Report() []string {
	if len(f.Traceback) > 0 {
		return f.Traceback
	}
	return []string{f.Name + ": " + f.Message}
}

// ErrorContent returns the "ename", "evalue" and "traceback" of a failure.
func ErrorContent(f *Failure) map[string]any {
	return object{"ename": f.Name, "evalue": f.Message, "traceback": f.Report()}
}

// LanguageInfo tells clients how to highlight and export cells.
func LanguageInfo() map[string]any {
	return object{
		"name": "go", "version": strings.TrimPrefix(runtime.Version(), "go"),
		"mimetype": "text/x-go", "file_extension": ".go",
		"codemirror_mode": "go", "pygments_lexer": "go",
	}
}
