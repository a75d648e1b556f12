package render

import (
	"strings"
	"testing"
	"time"

	"github.com/gradbook/gradbook/tensor"
)

type Settings struct{ Rate float64 }

type Result struct {
	Name string
	Settings
	Took time.Duration
	Day  time.Time
	Loss *tensor.Tensor
}

func TestASliceOfStructsIsATable(t *testing.T) {
	got := shown([]*Result{{"<a>", Settings{3e-5}, time.Second, time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC), tensor.Zeros(2, 3)}, nil})
	want := `2 rows of render.Result
   Name    Rate   Took  Day         Loss
0  <a>    3e-05     1s  2024-02-29  <float32 [2 3] on cpu>
1  <nil>  <nil>  <nil>  <nil>       <nil>`
	if got["text/plain"] != want || !strings.Contains(got["text/html"], ">&lt;a&gt;</td>") {
		t.Errorf("got\n%s\nwant\n%s", got["text/plain"], want)
	}
	if got := shown([1]struct{ hidden int }{{7}})["text/plain"]; got != "1 row\n   hidden\n0       7" {
		t.Errorf("got %q", got)
	}
	if got := shown(make([]Settings, 1e6))["text/plain"]; !strings.Contains(got, "999999") || strings.Count(got, "\n") > maxRecords {
		t.Error(got)
	}
	for _, v := range []any{[]time.Time{{}}, []Settings{}, []struct{}{{}}, []*tensor.Tensor{tensor.Ones(1)}} {
		if got := shown(v); len(got) != 1 {
			t.Errorf("a %T is shown as %v", v, got)
		}
	}
}
