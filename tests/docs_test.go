package tests

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func pages() []string {
	return append(must(filepath.Glob("../docs/*.md")), must(filepath.Glob("../*.md"))...)
}

func readPage(path string) string {
	return strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n")
}

var goBlock = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")

// TestDocsExamples runs the Go blocks of each page as the cells of one notebook.
func TestDocsExamples(t *testing.T) {
	for _, page := range pages() {
		text := readPage(page)
		blocks := goBlock.FindAllStringSubmatchIndex(text, -1)
		if len(blocks) == 0 {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			client, _ := newUser(t).startKernel(gradbook(t))
			for _, at := range blocks {
				if r := client.Finish(client.Start(text[at[2]:at[3]], nil), patience); r.Reply["status"] != "ok" {
					t.Fatalf("%s:%d:\n%s", page, 1+strings.Count(text[:at[0]], "\n"), r.Error)
				}
			}
		})
	}
}

func TestDocsLinks(t *testing.T) {
	code := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	link := regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
	for _, page := range pages() {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(readPage(page), ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), m[1])); err != nil {
				t.Errorf("%s links to %s: %v", page, m[1], err)
			}
		}
	}
}
