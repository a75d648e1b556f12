package display

import (
	"fmt"
	"html"
	"iter"
	"regexp"
	"strings"
	"sync"

	"github.com/gradbook/gradbook/display/internal/chart"
	"github.com/gradbook/gradbook/internal/show/live"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/show/render"
)

// Show shows v as if it were the last expression of a cell. Tensors, tables and models
// are tables, and an image.Image or a gonum *plot.Plot is a picture. A value with a
// method HTML() string shows as that HTML. Any other shows as text, cut to a bounded
// size. A [Curve] is shown once more, and the copy goes on growing too.
func Show(v any) {
	if c, ok := v.(*Curve); ok && c != nil {
		c.open("Show").show()
	} else if b, ok := render.Value(v); ok {
		emit(chart.TileOf(b))
	}
}

// HTML shows markup as it is. Pass text from elsewhere through html.EscapeString first.
func HTML(s string) {
	b := output.Text(strings.TrimSpace(html.UnescapeString(tags().ReplaceAllStringFunc(s, tagText))))
	b.Data["text/html"] = s
	emit(chart.TileOf(b))
}

var tags = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)<script.*?</script>|<style.*?</style>|<!--.*?-->|</?[a-z][^>]*>`)
})

// tagText returns what stands for a tag in plain text.
func tagText(tag string) string {
	switch strings.ToLower(strings.TrimRight(tag, "/ >")) {
	case "<br", "</p", "</div", "</tr", "</li", "</h1", "</h2", "</h3", "</h4":
		return "\n"
	case "</td", "</th":
		return "\t"
	}
	return ""
}

// Markdown shows formatted text, with formulas between dollar signs.
func Markdown(s string) {
	b := output.Text(s)
	b.Data["text/markdown"] = s
	live.Display(b)
}

// Progress yields 0 to n-1 under a bar with the rate and the time left. A loop that
// ends early leaves the bar where it stopped. Loops inside another share one bar.
func Progress(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		bar := live.StartBar("", max(n, 0), false)
		defer bar.End()
		for i := range n {
			if !yield(i) {
				return
			}
			bar.Set(i + 1)
		}
	}
}

// show shows a still figure, and saves it if SaveAs asks for that.
func (s *settings) show(op string, f *chart.Figure) {
	if live.Job() == nil {
		live.Display(output.Text(f.Text))
	} else {
		emit(f.Still())
	}
	if s.path != "" {
		if err := save(s.path, f); err != nil {
			panic(fmt.Errorf("%s: %w", op, err))
		}
	}
}
