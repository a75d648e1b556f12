package headless

import (
	"time"

	"github.com/gradbook/gradbook/kernel"
)

// Other tools leave the times and the status of their run under these names: JupyterLab
// and nbclient, the classic notebook, papermill and Colab.
const timingKey = "execution"

var runKeys = []string{timingKey, "ExecuteTime", "papermill", "executionInfo"}

// tagOldError marks the banners that papermill adds to a notebook that failed.
const tagOldError = "papermill-error-cell-tag"

// editMetadata rewrites the metadata only if edit reports a change, since that loses the
// order of its fields.
func (f fields) editMetadata(edit func(fields) (changed bool)) {
	var metadata fields
	if f.get("metadata", &metadata) != nil {
		return
	}
	if metadata == nil {
		metadata = fields{}
	}
	if edit(metadata) {
		f.set("metadata", metadata)
	}
}

func (f fields) remove(names ...string) (found bool) {
	for _, name := range names {
		_, has := f[name]
		found = found || has
		delete(f, name)
	}
	return found
}

// forgetRun removes what the metadata says of earlier runs, and names this kernel's
// language. A cell that keeps its outputs keeps their times.
func (nb *Notebook) forgetRun() {
	nb.fields.editMetadata(func(m fields) bool {
		m.remove("papermill")
		m.set("language_info", kernel.LanguageInfo())
		return true
	})
	for _, c := range nb.cells {
		if !c.tagged(tagSkip) {
			c.fields.editMetadata(func(m fields) bool {
				_, c.timed = m[timingKey]
				return m.remove(runKeys...)
			})
		}
	}
}

// recordTimes renews the times of a cell that had them. Other cells get none, so that a
// notebook under version control changes only where its results do.
func (c *cell) recordTimes(start, end time.Time) {
	stamp := func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }
	c.fields.editMetadata(func(m fields) bool {
		m.set(timingKey, map[string]string{
			"iopub.status.busy": stamp(start), "iopub.execute_input": stamp(start),
			"shell.execute_reply": stamp(end), "iopub.status.idle": stamp(end),
		})
		return c.timed
	})
}
