package main

import (
	"strconv"
	"strings"
)

type cell struct {
	id, code string
	fails    string // the name of the failure that it should end in, if any
}

const setUp = `
x, y := tensor.Randn(32, 2), tensor.RandInt(2, 32)
model := nn.Sequential{nn.NewLinear(2, 32), nn.ReLU{}, nn.NewLinear(32, 32), nn.ReLU{}, nn.NewLinear(32, 2)}
opt := optim.NewAdam(nn.Params(model), 1e-3)
total := tensor.Zeros()
type pair struct{ a, b *tensor.Tensor }
`

// signal is what a cell shows when it wants to be interrupted.
const signal = "interrupt me"

// round returns one round of the mixture. Its number goes into the code, so that the text
// is new each time. Every round leaves the same memory behind.
func round(number, steps int) []cell {
	cells := []cell{
		{id: "rerun", code: `big := tensor.Rand(1 << 18).Add(NUMBER)`},
		{code: `big.Reshape(512, 512).T().Mul(NUMBER)`},
		{code: `func scaled(t *tensor.Tensor) *tensor.Tensor { return t.Mul(NUMBER) }
both := pair{scaled(x), scaled(big).Slice(0, 0, 8).Copy()}`},
		{code: `for range STEPS {
	opt.Minimize(func() *tensor.Tensor { return nn.CrossEntropy(model.Forward(x), y) })
}`},
		{fails: "panic", code: `autodiff.Watch(big)
big.Exp().Add(NUMBER).MatMul(x)`},
		{code: `for i := range 20 {
	tensor.Scope(func() { total = total.Add(tensor.Rand(1 + (i*NUMBER*997)%(1<<16)).Mean()) })
}`},
		{code: `inbox := make(chan *tensor.Tensor, 1)
go func() { inbox <- both.a.Add(NUMBER) }()
got := <-inbox
peek := func() float64 { return got.Sum().Item() }
fmt.Println(peek())`},
		{fails: "interrupt", code: `display.Markdown("` + signal + `")
for {
	autodiff.Watch(big).Grad(big.Mul(big).Add(NUMBER).Sum())
}`},
		{fails: "compile error", code: `big.Add(NUMBER, missing)`},
		{code: `%who`},
	}
	fill := strings.NewReplacer("NUMBER", strconv.Itoa(number), "STEPS", strconv.Itoa(steps))
	for i := range cells {
		cells[i].code = fill.Replace(cells[i].code)
	}
	return cells
}

const (
	setUpMLP = `
x, y := tensor.Randn(128, 784), tensor.RandInt(10, 128)
model := nn.Sequential{nn.NewLinear(784, 256), nn.ReLU{}, nn.NewLinear(256, 256), nn.ReLU{}, nn.NewLinear(256, 10)}
opt := optim.NewAdam(nn.Params(model), 1e-3)
`
	loopSteps  = 300
	scopedLoop = `for range %d {
	opt.Minimize(func() *tensor.Tensor { return nn.CrossEntropy(model.Forward(x), y) })
}`
	plainLoop = `for range %d {
	tape := autodiff.Watch(nn.Params(model)...)
	opt.Step(tape.Grad(nn.CrossEntropy(model.Forward(x), y)))
}`
)
