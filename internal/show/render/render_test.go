package render

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"

	"gonum.org/v1/plot"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

type Node struct {
	Next *Node
	N    int
}

type broken struct{}

func (broken) String() string { panic("bug") }

type fancy struct{}

func (fancy) HTML() string   { return "<i>fancy</i>" }
func (fancy) String() string { return "fancy" }

func shown(v any) map[string]string {
	b, _ := Value(v)
	return b.Data
}

func TestGoValues(t *testing.T) {
	ring := &Node{N: 1}
	ring.Next = ring
	loop := []any{nil}
	loop[0] = loop
	self := map[string]any{}
	self["me"] = self
	var pointer any
	pointer = &pointer
	for _, c := range []struct {
		v    any
		want string
	}{
		{nil, "<nil>"},
		{155.0, "155"},
		{float32(0.1), "0.1"},
		{1e21, "1e+21"},
		{"a\n\"b\"", `"a\n\"b\""`},
		{[]int{2, 3}, "[2 3]"},
		{[]int(nil), "[]"},
		{[][]string{{"a"}, {}}, `[["a"] []]`},
		{map[int]bool{10: true, 9: false}, "map[9:false 10:true]"},
		{struct {
			A    int
			took time.Duration
			t    *tensor.Tensor
		}{1, time.Second, tensor.Zeros(2, 3)}, "{A:1 took:1s t:<float32 [2 3] on cpu>}"},
		{map[string]*tensor.Tensor{"b": tensor.Of([]int{1, 2})}, `map["b":<int64 [2] on cpu: [1 2]>]`},
		{errors.New("no"), "no"},
		{big.NewInt(7), "7"},
		{tensor.Float32, "float32"},
		{(*Node)(nil), "(*render.Node)(nil)"},
		{(*tensor.Tensor)(nil), "(*tensor.Tensor)(nil)"},
		{ring, "&render.Node{Next:<cycle> N:1}"},
		{loop, "[<cycle>]"},
		{self, `map["me":<cycle>]`},
		{pointer, "&<cycle>"},
		{new(sync.Mutex), "&sync.Mutex{…}"},
		{strings.ToUpper, "func(string) string"},
		{broken{}, "%!v(PANIC=String method: bug)"},
		{make([]int, 1e6), "[" + strings.Repeat("0 ", 15) + "…" + strings.Repeat(" 0", 15) + "] (1,000,000 in all)"},
		{[]string{strings.Repeat("a", 60), strings.Repeat("b", 60)}, fmt.Sprintf("[\n  %q\n  %q\n]", strings.Repeat("a", 60), strings.Repeat("b", 60))},
	} {
		if got := shown(c.v); got["text/plain"] != c.want || len(got) != 1 {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestTextIsBounded(t *testing.T) {
	var tree any = strings.Repeat("leaf", 1000)
	for range 40 {
		tree = []any{tree, tree, tree, tree, tree}
	}
	var chain *Node
	large := map[int]int{}
	for i := range 100_000 {
		chain, large[i] = &Node{chain, i}, i
	}
	for _, v := range []any{tree, chain, large, strings.Repeat("x", 1e7), errors.New(strings.Repeat("x", 1e7)), make([]struct{}, 1<<50)} {
		if got := shown(v)["text/plain"]; len(got) > 2*maxText || !strings.Contains(got, "…") {
			t.Errorf("a %T gave %d bytes: %.100s", v, len(got), got)
		}
	}
}

func TestTensors(t *testing.T) {
	x := tensor.Arange(2*3*1000).Reshape(2, 3, 1000)
	before := tensor.Memory().Buffers
	got := shown(x)
	if got["text/plain"] != x.String() || tensor.Memory().Buffers != before {
		t.Errorf("got %q, and %d more buffers", got["text/plain"], tensor.Memory().Buffers-before)
	}
	for _, want := range []string{"int64 [2 3 1000] on cpu", ">1, 2</td><td>5000</td>", "<td>5004</td><td>…</td><td>5995</td>", ">999</th>"} {
		if !strings.Contains(got["text/html"], want) {
			t.Errorf("%s is missing from %s", want, got["text/html"])
		}
	}
	for want, x := range map[string]*tensor.Tensor{
		">0.50</td><td style=\"white-space:nowrap;\">-12.25<": tensor.Of([]float32{0.5, -12.25}),
		"<td>true</td><td>false</td>":                         tensor.Of([][]bool{{true, false}}),
		"<td>9007199254740993</td>":                           tensor.Of([]int64{9007199254740993}),
		">1073741823</td><td>1</td>":                          tensor.Ones().BroadcastTo(1<<30, 1<<20),
	} {
		if got := shown(x)["text/html"]; !strings.Contains(got, want) || len(got) > 10_000 {
			t.Errorf("%s is missing from %s", want, got)
		}
	}
	gone := tensor.Ones(2)
	gone.Release()
	for want, x := range map[string]*tensor.Tensor{"released": gone, "[0 3]": tensor.Zeros(0, 3), "1.5": tensor.Of(1.5)} {
		if got := shown(x)["text/plain"]; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRichValues(t *testing.T) {
	for _, c := range []struct {
		v          any
		mime, text string
	}{
		{image.NewGray(image.Rect(0, 0, 3000, 2)), "image/png", "3000×2"},
		{image.NewGray(image.Rectangle{}), "text/plain", "0×0"},
		{image.NewUniform(color.Black), "text/plain", "cannot draw"},
		{plot.New(), "image/png", "plot"},
		{fancy{}, "text/html", "fancy"},
	} {
		if got := shown(c.v); got[c.mime] == "" || !strings.Contains(got["text/plain"], c.text) {
			t.Errorf("a %T gave %.200q", c.v, got)
		}
	}
}

func TestModels(t *testing.T) {
	first := nn.NewLinear(64, 128)
	nn.Freeze(first)
	got := shown(nn.Sequential{first, nn.Sequential{nn.ReLU{}, nn.NewLinear(128, 10)}})
	want := `Sequential: 9,610 parameters, 8,320 of them frozen
name   layer            trained  frozen
0      Linear(64, 128)            8,320
1      Sequential         1,290
  1.0  ReLU
  1.1  Linear(128, 10)    1,290`
	if got["text/plain"] != want || !strings.Contains(got["text/html"], "<td>1,290</td>") {
		t.Errorf("got\n%s\nwant\n%s", got["text/plain"], want)
	}
	want = `Sequential: 6 parameters, and 6 values in buffers; 1 nil layer
name  layer         trained  buffers
0     BatchNorm(3)        6        6
1     nil Module`
	if got := shown(nn.Sequential{nn.NewBatchNorm(3), nil})["text/plain"]; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	var deep nn.Sequential
	for range 500 {
		deep = append(deep, nn.Sequential{nn.Sequential{nn.NewLinear(1, 1)}})
	}
	if got := shown(deep)["text/plain"]; !strings.Contains(got, "1,000 parameters") || strings.Count(got, "\n") > maxLayers {
		t.Error(got)
	}
}
