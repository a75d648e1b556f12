package tensor_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

func TestMisuse(t *testing.T) {
	z, of := tensor.Zeros, tensor.Of
	type cycle []cycle
	cases := []struct {
		call    func()
		kind    error
		message string // its parts, cut by "|"
	}{
		{func() { z(2, 3).MatMul(z(4, 5)) }, tensor.ErrShape, "MatMul: cannot multiply [2 3] by [4 5]: the inner sizes 3 and 4 differ"},
		{func() { z(2, 2, 3).MatMul(z(3, 3, 2)) }, tensor.ErrShape, "MatMul|[2 2 3]|[3 3 2]|broadcast"},
		{func() { z().MatMul(z(1)) }, tensor.ErrShape, "MatMul|scalar"},
		{func() { z(2).MatMul(of([]float64{1, 2})) }, tensor.ErrDType, "MatMul|float32|float64|As"},
		{func() { z(2, 2).Dot(z(2)) }, tensor.ErrShape, "Dot|[2 2]|[2]"},
		{func() { z(2, 3).Add(z(2)) }, tensor.ErrShape, "Add|[2 3]|[2]"},
		{func() { tensor.Where(z(2).Eq(0), z(1), z(3)) }, tensor.ErrShape, "Where|[2]|[3]"},
		{func() { tensor.Where(z(2), 1, 2) }, tensor.ErrDType, "Where|bool|float32"},
		{func() { z(2).Add("1") }, tensor.ErrArgument, "Add|string"},
		{func() { z(2).Add(nil) }, tensor.ErrArgument, "Add|nil"},
		{func() { z(2).Add([]int{1, 2}) }, tensor.ErrArgument, "Add|[]int|tensor.Of"},
		{func() { z(2).Add(uint64(math.MaxUint64)) }, tensor.ErrDType, "Add|does not fit"},
		{func() { z(2).Clamp(nil, nil) }, tensor.ErrArgument, "Clamp|nil"},
		{func() { of([]uint8{1}).Clamp(-1, 300) }, tensor.ErrDType, "Clamp|-1|uint8"},
		{func() { of([]int{2}).Pow(-1) }, tensor.ErrDType, "Pow|negative"},
		{func() { of([]int{2}).Mod(0) }, nil, "division by zero"},
		{func() { z(2).MaskedFill(z(3, 2).Eq(0), 1) }, tensor.ErrShape, "MaskedFill|[3 2]|[2]"},
		{func() { of([]int{1}).MaskedFill(of(true), math.Inf(-1)) }, tensor.ErrDType, "MaskedFill|-Inf|int64"},
		{func() { z(2).MaskedFill(of(true), z(3, 2)) }, tensor.ErrShape, "MaskedFill|[3 2]|[2]"},
		{func() { z(3).SetSlice(1, 0, 4, tensor.End) }, tensor.ErrIndex, "SetSlice|4:End|[3]"},
		{func() { z().BroadcastTo(1<<40).Split(0, 1) }, tensor.ErrOutOfMemory, "Split|tensors"},
		{func() { z(2, 3).Sum(2) }, tensor.ErrShape, "Sum|axis 2|[2 3]"},
		{func() { z(2, 3).Mean(1, -1) }, tensor.ErrShape, "Mean|twice"},
		{func() { z(2, 0).Max(1) }, tensor.ErrShape, "Max|[2 0]|no elements"},
		{func() { z(0).ArgMin(0) }, tensor.ErrShape, "ArgMin|[0]"},
		{func() { z(2).ArgMax(tensor.KeepDims) }, tensor.ErrShape, "ArgMax|axis"},
		{func() { z(2).Softmax(-2) }, tensor.ErrShape, "Softmax|axis -2|[2]"},
		{func() { z(2).Quantile(1.5) }, tensor.ErrArgument, "Quantile|1.5"},
		{func() { z(2, 3).Reshape(4, -1) }, tensor.ErrShape, "Reshape|[2 3]|[4 -1]"},
		{func() { z(2, 3).Reshape(-1, -1) }, tensor.ErrShape, "Reshape|more than one"},
		{func() { z(0, 3).Reshape(0, -1) }, tensor.ErrShape, "Reshape|[0 -1]"},
		{func() { z(2, 3).Reshape(-2, -3) }, tensor.ErrShape, "Reshape|negative"},
		{func() { z(2, 3).Permute(0, 0) }, tensor.ErrShape, "Permute|[0 0]|[2 3]"},
		{func() { z(2, 3).Permute(0, 1, 2) }, tensor.ErrShape, "Permute|[0 1 2]"},
		{func() { z(2, 3).BroadcastTo(4, 3) }, tensor.ErrShape, "BroadcastTo|[2 3]|[4 3]"},
		{func() { z(2).Unsqueeze(2) }, tensor.ErrShape, "Unsqueeze|2|[2]"},
		{func() { z(2, 3).Flatten(1, 0) }, tensor.ErrShape, "Flatten|[2 3]"},
		{func() { z(2, 3).At(0, 3) }, tensor.ErrIndex, "At|index 3|axis 1|[2 3]"},
		{func() { z(2).At(0, 0) }, tensor.ErrIndex, "At|too many|[2]"},
		{func() { z(2, 3).Select(1, -4) }, tensor.ErrIndex, "Select|-4|axis 1|[2 3]"},
		{func() { z(5).Slice(0, 2, 6) }, tensor.ErrIndex, "Slice|2:6|[5]"},
		{func() { z(5).Slice(0, 3, 2) }, tensor.ErrIndex, "Slice|3:2"},
		{func() { z(5).Slice(0, math.MinInt, 2) }, tensor.ErrIndex, "Slice"},
		{func() { z(5).SliceStep(0, 0, 5, -1) }, tensor.ErrArgument, "SliceStep|Flip"},
		{func() { z().Dim(0) }, tensor.ErrShape, "Dim|scalar"},
		{func() { z(5).Split(0, 0) }, tensor.ErrArgument, "Split|size 0"},
		{func() { z(5).SplitSizes(0, 2, 2) }, tensor.ErrShape, "SplitSizes|[2 2]|[5]"},
		{func() { z(5).Tril(0) }, tensor.ErrShape, "Tril|[5]"},
		{func() { z(5).Pad(0, -1, 0, 0) }, tensor.ErrArgument, "Pad|Slice"},
		{func() { z(2).PadReflect(0, 2, 0) }, tensor.ErrShape, "PadReflect|too short"},
		{func() { tensor.Concat(0) }, tensor.ErrArgument, "Concat|no tensors"},
		{func() { tensor.Concat(0, z(2, 3), z(1, 3), z(2, 4)) }, tensor.ErrShape, "Concat|[2 3]|tensor 2|[2 4]"},
		{func() { tensor.Stack(0, z(2), z(3)) }, tensor.ErrShape, "Stack|[2]|[3]"},
		{func() { z(4, 2).Take(0, of([]int{7})) }, tensor.ErrIndex, "index 7|size 4"},
		{func() { z(0, 2).Take(0, of([]int{0})) }, tensor.ErrIndex, "index 0|size 0"},
		{func() { z(4).Take(0, z(1)) }, tensor.ErrDType, "Take|float32|Int64"},
		{func() { z(4).Take(0, z(4).Eq(0)) }, tensor.ErrDType, "Take|Mask"},
		{func() { z(2, 2).Gather(1, tensor.Arange(3).Reshape(3, 1)) }, tensor.ErrShape, "Gather|[3 1]|[2 2]"},
		{func() { z(2).Scatter(0, of([]int{2}), 1) }, tensor.ErrIndex, "index 2|size 2"},
		{func() { z(2).Scatter(0, of([]int{1}), z(2)) }, tensor.ErrShape, "Scatter|[2]|[1]"},
		{func() { of([]int{-1}).OneHot(3) }, tensor.ErrIndex, "out of range"},
		{func() { of([]int{3}).BinCount(3) }, tensor.ErrIndex, "out of range"},
		{func() { z(2, 3).Mask(z(3).Eq(0)) }, tensor.ErrShape, "Mask|[3]|[2 3]"},
		{func() { z(3).TopK(0, 4) }, tensor.ErrIndex, "TopK|4|[3]"},
		{func() { z(3).Item() }, tensor.ErrShape, "Item|[3]"},
		{func() { z(3).Assign(z(2, 3)) }, tensor.ErrShape, "Assign|[2 3]|[3]"},
		{func() { z(3).Set(1, 3) }, tensor.ErrIndex, "Set|index 3"},
		{func() { of([]uint8{1}).Set(256, 0) }, tensor.ErrDType, "Set|256|uint8"},
		{func() { of([]int{1}).Assign(math.NaN()) }, tensor.ErrDType, "Assign|NaN|int64"},
		{func() { z(1).As(9) }, tensor.ErrDType, "As|9"},
		{func() { z(1).To("tpu") }, tensor.ErrDevice, "To|tpu|cpu"},
		{func() { z(2).To("cpu").Add(z(2).To(enginetest.Queued)) }, tensor.ErrDevice, "Add|cpu|queued|To"},
		{func() { z(2).To("cpu").Take(0, of(0).To(enginetest.Queued)) }, tensor.ErrDevice, "Take|cpu|queued"},
		{func() { of([][]int{{1, 2}, {3}}) }, tensor.ErrShape, "Of|ragged"},
		{func() { of([]string{"a"}) }, tensor.ErrDType, "Of|[]string"},
		{func() { of(Ts{z()}) }, tensor.ErrArgument, "Of|Stack"},
		{func() { of(nil) }, tensor.ErrArgument, "Of|nil"},
		{func() { of(cycle{}) }, tensor.ErrShape, "Of|nested"},
		{func() { z(-1) }, tensor.ErrShape, "Zeros|[-1]|negative"},
		{func() { z(make([]int, 13)...) }, tensor.ErrShape, "Zeros|at most 12"},
		{func() { z(1<<40, 1<<40) }, tensor.ErrOutOfMemory, "Zeros|memory"},
		{func() { z(1<<32, 1<<32, 0) }, tensor.ErrOutOfMemory, "Zeros|memory"},
		{func() { z(1<<20, 1<<20, 1<<10) }, tensor.ErrOutOfMemory, "Zeros|out of memory|4.0 PiB"},
		{func() { z().BroadcastTo(1<<40, 1<<40) }, tensor.ErrOutOfMemory, "BroadcastTo"},
		{func() { z().BroadcastTo(1 << 50).Float32s() }, tensor.ErrOutOfMemory, "Float32s"},
		{func() { z(4).Tile(1 << 57) }, tensor.ErrOutOfMemory, "Tile"},
		{func() { z(4).Pad(0, math.MaxInt, math.MaxInt, 0) }, tensor.ErrOutOfMemory, "Pad"},
		{func() { tensor.RandInt(0, 2) }, tensor.ErrArgument, "RandInt"},
		{func() { tensor.RandnLike(of(1)) }, tensor.ErrDType, "RandnLike|int64"},
		{func() { tensor.Full(2).Bernoulli() }, tensor.ErrArgument, "Bernoulli|between 0 and 1"},
		{func() { of([]float32{1, -1}).Multinomial(1, true) }, tensor.ErrArgument, "Multinomial|Softmax"},
		{func() { of([]float32{1, 0}).Multinomial(2, false) }, tensor.ErrArgument, "Multinomial|fewer than 2"},
		{func() { tensor.Einsum("ij,jk", z(2, 3), z(4, 2)) }, tensor.ErrShape, "Einsum|[2 3] [4 2]|size 4"},
		{func() { tensor.Einsum("ij", z(2)) }, tensor.ErrShape, "Einsum|1 axes"},
		{func() { tensor.Einsum("i,i", z(2)) }, tensor.ErrArgument, "Einsum|2 operands"},
		{func() { tensor.Einsum("i->ij", z(2)) }, tensor.ErrArgument, "Einsum|'j'"},
		{func() { tensor.Einsum("i.", z(2, 2)) }, tensor.ErrArgument, "Einsum|not a letter"},
		{func() { tensor.SetMemoryLimit(-1) }, tensor.ErrArgument, "SetMemoryLimit"},
	}
	enginetest.Each(t, func(t *testing.T) {
		if widest() != tensor.Float64 {
			t.Skip("some cases need float64")
		}
		for _, c := range cases {
			err := failure(func() { tensor.Scope(c.call) })
			if err == nil {
				t.Errorf("no error, want %q", c.message)
				continue
			}
			for part := range strings.SplitSeq(c.message, "|") {
				if !strings.Contains(err.Error(), part) || c.kind != nil && !errors.Is(err, c.kind) {
					t.Errorf("got %q (%v), want %q (%v)", err, err.Kind, part, c.kind)
				}
			}
			if m := tensor.Memory(); m.Buffers != 0 {
				t.Fatalf("%q left %+v", err, m)
			}
		}
	})
}
