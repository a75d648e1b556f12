//go:build linux

package gpu_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/conformance"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/host"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// A card counts the launches of the kernels for tensor cores, and may lack or spoil those.
type card struct {
	*host.Driver
	old      bool
	compile  func(name string) error // may be nil
	spoil    func(name string, args []byte)
	names    map[gpu.Program]string
	launches int
}

func (c *card) open(t *testing.T) *gpu.Device {
	_, c.Driver = host.Open(t, gpu.CUDA)
	c.names = map[gpu.Program]string{}
	return must(gpu.New(c, gpu.CUDA, "gpu", "", int64(c.Capacity)))
}

func (c *card) HasTensorCores() bool { return !c.old }

func (c *card) Compile(name, source string) (gpu.Program, error) {
	p, err := c.Driver.Compile(name, source)
	if strings.Contains(name, "_mma") && err == nil {
		if c.names[p] = name; c.compile != nil {
			err = c.compile(name)
		}
	}
	return p, err
}

func (c *card) Launch(p gpu.Program, groups int, buffers []devices.Memory, args []byte) error {
	if name, ok := c.names[p]; ok {
		if c.launches++; c.spoil != nil {
			args = slices.Clone(args)
			c.spoil(name, args)
		}
	}
	return c.Driver.Launch(p, groups, buffers, args)
}

func attend(t *testing.T, d *gpu.Device, name string) {
	t.Helper()
	cases := conformance.Cases()
	i := slices.IndexFunc(cases, func(c conformance.Case) bool { return c.Name == "Attention/"+name })
	if _, err := cases[i].Run(d); err != nil {
		t.Fatal(err)
	}
}

func tensorCores(d *gpu.Device) gpu.Library {
	all := d.Libraries()
	return all[slices.IndexFunc(all, func(l gpu.Library) bool { return l.Name == "MMA" })]
}

func TestTensorCoresAreCheckedOnceAndUsed(t *testing.T) {
	shown, c := listen(t), &card{}
	d := c.open(t)
	attend(t, d, "Aligned/float16")
	first := c.launches
	attend(t, d, "Aligned/float16")
	// The case has six shapes, and the checks two widths, of three kernels each.
	if again := c.launches - first; first != 3*(6+2) || again != 3*6 || shown.text != "" || tensorCores(d).Unused != nil {
		t.Errorf("%d launches and then %d; warned %q; %+v", first, again, shown.text, tensorCores(d))
	}
}

// rescale spoils the scale of the kernels whose names have a part. It is the first float
// among their arguments that lies between 0.01 and 1.
func rescale(part string) func(string, []byte) {
	return func(name string, args []byte) {
		for word := range slices.Chunk(args, 8) {
			x := math.Float32frombits(binary.LittleEndian.Uint32(word))
			if strings.Contains(name, part) && x > 0.01 && x < 1 && binary.LittleEndian.Uint32(word[4:]) == 0 {
				binary.LittleEndian.PutUint32(word, math.Float32bits(1.2*x))
				return
			}
		}
	}
}

func TestFaultyTensorCoresAreGivenUp(t *testing.T) {
	for name, c := range map[string]*card{
		"a trial of attention in":          {spoil: rescale("mma_64")},
		"a trial of attention's gradients": {spoil: rescale("mma_dkv")},
		"attention_mma_dq_64_bfloat16: no!": {compile: func(name string) error {
			return map[bool]error{true: errors.New(name + ": no!")}[strings.Contains(name, "dq")]
		}},
	} {
		t.Run(name, func(t *testing.T) {
			shown, d := listen(t), c.open(t)
			attend(t, d, "Heads/bfloat16")
			if strings.Count(shown.text, "no longer use MMA") != 1 || !strings.Contains(shown.text, name) || !tensorCores(d).Failed {
				t.Errorf("warned %q", shown.text)
			}
		})
	}
}

func TestTensorCoresMayBeAbsentOrOff(t *testing.T) {
	for why, c := range map[string]*card{"compute capability 8.0": {old: true}, "turns it off": {}} {
		t.Setenv("GRADBOOK_WITHOUT", map[bool]string{false: "mma"}[c.old])
		d := c.open(t)
		q := devices.Dense(upload(d, devices.BFloat16, make([]uint16, 8)...).Mem, devices.BFloat16, 1, 8)
		out := devices.Dense(must(d.Alloc(16)), q.DType, 1, 8)
		must(0, d.Attention(out, upload[float32](d, devices.Float32, 0), q, q, q, devices.View{}, devices.AttentionParams{}))
		if l := tensorCores(d); c.launches > 0 || c.Launches != 1 || l.Failed || !strings.Contains(fmt.Sprint(l.Unused), why) {
			t.Errorf("%d launches on tensor cores; %+v", c.launches, l)
		}
	}
}

// Infinite scores tie, large ones keep their order, NaN spreads, and a query that sees nothing
// gives zeros, however the keys are shared among groups.
func TestAttentionTakesExtremeScores(t *testing.T) {
	c := &card{}
	d := c.open(t)
	devices.Register("scores", func(int) (devices.Device, error) { return d, nil })
	for _, keys := range []int{40, 300} {
		tensor.Seed(1)
		q, k, v, seed := tensor.Randn(5, 8), tensor.Randn(keys, 8), tensor.Randn(keys, 8), tensor.Randn(5, 8)
		mask := tensor.Rand(5, keys).Lt(0.9)
		mask.Set(false, 0)
		q.Set(q.At(1).Mul(1e12), 1)
		q.Set(0, 2)
		q.Set(0x1p100, 2, 0)
		for _, key := range []int{1, 2, keys - 1} {
			k.Set(0x1p40, key, 0)
			mask.SetSlice(tensor.Arange(5).Eq(2).Unsqueeze(1), 1, key, key+1)
		}
		for _, dtype := range []tensor.DType{tensor.BFloat16, tensor.Float32} {
			on := func(device string, q ten) (y, dv ten) {
				to := func(x ten) ten { return x.As(dtype).To(device) }
				v := to(v)
				y, pullback := autodiff.ValueWithPullback(func() ten { return nn.Attention(to(q), to(k), v, nn.Mask(mask.To(device))) }, v)
				return y.To("cpu"), pullback(to(seed)).Of(v).To("cpu")
			}
			wantY, wantDv := on("cpu", q)
			if y, dv := on("scores", q); !y.AllClose(wantY, 0.02, 0.02) || !dv.AllClose(wantDv, 0.02, 0.02) {
				t.Errorf("%d keys in %v: got %v and %v, want %v and %v", keys, dtype, y, dv, wantY, wantDv)
			}
			spoilt := q.Copy()
			spoilt.Set(math.NaN(), 3, 1)
			if y, _ := on("scores", spoilt); !slices.Equal(y.IsNaN().Sum(1).Ints(), []int{0, 0, 0, 8, 0}) {
				t.Errorf("%d keys in %v: with one NaN, got %v", keys, dtype, y)
			}
		}
	}
	if tensorCores(d).Unused != nil || c.launches == 0 {
		t.Errorf("%d launches on tensor cores; %+v", c.launches, tensorCores(d))
	}
}
