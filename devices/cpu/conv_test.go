//go:build unix

package cpu_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/gradbook/gradbook/devices"
)

// part returns entry i of v along an axis, and keeps the axis.
func part(v devices.View, axis, i int) devices.View {
	v.Shape[axis], v.Offset = 1, v.Offset+i*v.Strides[axis]
	return v
}

// Many images, or many channels of their own, are convolved side by side. One alone never is. The
// numbers are small and whole, so that any order of adding them is exact.
func TestConvolutionsSideBySide(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	eachPath(t, func(d bench) {
		r, rounds := rand.New(rand.NewPCG(1, 2)), 36
		if testing.Short() || d.Path() == "portable" {
			rounds = 6
		}
		d.memory = fenced{d.Device, t}
		for round := range rounds {
			runtime.GOMAXPROCS(1 + round%5)
			dtype, depthwise := []devices.DType{devices.Float32, devices.Float64, devices.BFloat16}[round%3], round%2 == 0
			whole := func(shape ...int) devices.View {
				v := d.tensor(dtype, shape...)
				d.must(d.Map(devices.Round, dtype, v, v, none, none))
				return v
			}
			images, in, out, groups := []int{16, 31, 32}[r.IntN(3)], 20+r.IntN(7), 20+r.IntN(10), 1
			if depthwise {
				images, out, groups = 1+r.IntN(2), in, in
			}
			var window devices.Window
			xs, ys, ws := []int{images, in}, []int{images, out}, []int{out, in / groups}
			for axis := range 2 {
				kernel := 2 + r.IntN(3)
				window.Stride[axis], window.Dilation[axis], window.Padding[axis] = 1+r.IntN(4)/3, 1+r.IntN(3)/2, r.IntN(4)
				span := (kernel-1)*window.Dilation[axis] + 1
				side := max(1, span-2*window.Padding[axis]) + r.IntN(3+round/2)
				xs, ys, ws = append(xs, side), append(ys, (side+2*window.Padding[axis]-span)/window.Stride[axis]+1), append(ws, kernel)
			}
			x, dy, weight, bias := whole(xs...), whole(ys...), whole(ws...), whole(out)
			y, dx, wantY, wantDx := whole(ys...), whole(xs...), whole(ys...), whole(xs...)
			d.must(d.Conv(y, x, weight, bias, window, groups))
			dweight, oneDweight, wantDweight := whole(ws...), d.floats(ws...), d.floats(ws...)
			d.must(d.ConvGrad(dx, dweight, none, dy, x, weight, window, groups))
			d.must(d.Map(devices.Copy, devices.Float32, wantDweight, devices.Scalar(0), none, none))
			for i, x, dy := 0, d.as(devices.Float32, x), d.as(devices.Float32, dy); i < images; i++ {
				d.must(d.ConvGrad(none, oneDweight, none, part(dy, 0, i), part(x, 0, i), none, window, groups))
				d.must(d.Map(devices.Add, devices.Float32, wantDweight, wantDweight, oneDweight, none))
			}
			for i := range images * groups {
				one := func(v devices.View) devices.View { return part(v, 0, i) }
				weight, bias := weight, bias
				if depthwise {
					one = func(v devices.View) devices.View { return part(part(v, 0, i/groups), 1, i%groups) }
					weight, bias = part(weight, 0, i%groups), part(bias, 0, i%groups)
				}
				d.must(d.Conv(one(wantY), one(x), weight, bias, window, 1))
				d.must(d.ConvGrad(one(wantDx), none, none, one(dy), none, weight, window, 1))
			}
			for _, v := range []devices.View{y, dx, dweight, wantY, wantDx} { // zeros may differ in sign
				d.must(d.Map(devices.Add, dtype, v, v, devices.Scalar(0), none))
			}
			what := fmt.Sprint(dtype, xs, ws, window)
			d.same("y of "+what, y, wantY)
			d.same("dx of "+what, dx, wantDx)
			d.same("dweight of "+what, dweight, d.as(dtype, wantDweight))
		}
	})
}
