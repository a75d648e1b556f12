package nn

import (
	"math"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

func TestCausalFromContinuesACausalAttention(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		q, k, v := tensor.Randn(2, 5, 4), tensor.Randn(2, 5, 4), tensor.Randn(2, 5, 3)
		allowed := tensor.Of([]bool{true, false, true, true, true})
		layer := NewMultiHeadAttention(4, 2, Causal())
		for _, opts := range [][]Option{nil, {Mask(allowed)}, {Mask(tensor.Where(allowed, 0.5, math.Inf(-1)))}} {
			for position := range 5 {
				from, last := append(opts, CausalFrom(position)), q.Slice(1, position, 5)
				near(t, "Attention", Attention(last, k, v, from...), Attention(q, k, v, append(opts, Causal())...).Slice(1, position, 5), 1e-5)
				near(t, "Attend", layer.Attend(last, k, k, from...), layer.Attend(q, k, k, opts...).Slice(1, position, 5), 1e-5)
			}
		}
	})
	panics(t, tensor.ErrArgument, func() { CausalFrom(-1) }, "negative")
}

// stderr is a sink that only collects streams.
type stderr struct {
	output.Sink
	strings.Builder
}

func (s *stderr) Stream(_, text string) { s.WriteString(text) }

// warningsOf runs f as a cell, and returns what it printed.
func warningsOf(f func()) string {
	sink, done := new(stderr), make(chan struct{})
	go func() {
		defer close(done)
		defer task.Enter(task.NewJob(1, sink)).Leave()
		f()
	}()
	<-done
	return sink.String()
}

func TestAttentionWarnsOfTrapsOnce(t *testing.T) {
	one, three, square := tensor.Zeros(3, 1, 4), tensor.Zeros(3, 3, 4), tensor.Ones(3, 3).Gt(0)
	layer := NewMultiHeadAttention(4, 1)
	for i, c := range []struct {
		f    func()
		want string
	}{
		{func() { Attention(one, three, three, Causal()) }, "CausalFrom(2)"},
		{func() { layer.Attend(one, three, three, Causal()) }, "CausalFrom(2)"},
		{func() { Attention(one, three, three, CausalFrom(0)) }, ""},
		{func() { Attention(three, three, three, Causal()) }, ""},
		{func() { Attention(three, three, three, Mask(square)) }, "[3 1 3] if it marks padding"},
		{func() { layer.Attend(three, three, three, Mask(square)) }, "[3 1 1 3] if it marks padding"},
		{func() { layer.Attend(three, three, three, Mask(square.Reshape(1, 1, 3, 3))) }, ""},
		{func() { x := three.Slice(0, 0, 2); Attention(x, x, x, Mask(square)) }, ""},
		{func() { x := tensor.Zeros(3, 3); NewMultiHeadAttention(3, 3).Attend(x, x, x, Mask(square)) }, ""},
	} {
		got := warningsOf(func() { c.f(); c.f() })
		if c.want == "" && got != "" || c.want != "" && (!strings.HasPrefix(got, "warning: ") || !strings.Contains(got, c.want) || strings.Count(got, "\n") != 1) {
			t.Errorf("case %d printed %q, want one warning with %q", i, got, c.want)
		}
	}
}

func TestLengthsHidePadding(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		x, lengths, bias := tensor.Randn(2, 4, 3), Lengths(tensor.Of([]int{4, 2})), tensor.Randn(4)
		short := x.At(1).Slice(0, 0, 2)
		near(t, "Attention", Attention(x, x, x, lengths).At(1), Attention(x.At(1), short, short), 1e-5)
		near(t, "with a mask", Attention(x, x, x, lengths, Mask(bias)).At(1), Attention(x.At(1), short, short, Mask(bias.Slice(0, 0, 2))), 1e-5)
		block := NewTransformerBlock(3, 1, Causal())
		near(t, "a block", block.Attend(x, lengths, Mask(tensor.Of(true))).At(1).Slice(0, 0, 2), block.Forward(short), 1e-5)
		for _, bad := range []int{5, -1} {
			run := func(lengths ten) { y, _ := NewGRU(3, 1).RunWith(x, nil, Lengths(lengths)); y.Sum().Item() }
			panics(t, tensor.ErrIndex, func() { run(tensor.Of([]int{bad, 1}).To("cpu")) }, "from 0 to 4")
			panics(t, tensor.ErrIndex, func() { run(tensor.Of([]int{bad, 1})) })
		}
		panics(t, tensor.ErrShape, func() { Attention(short, short, short, lengths) }, "[batch]")
	})
}
