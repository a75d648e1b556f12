package torch

import (
	"slices"
	"strings"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/optim"
	"github.com/gradbook/gradbook/tensor"
)

type lossFunc = func(got, want ten, opts ...nn.Option) ten

// loss compares a loss with each reduction. The Python call lacks its closing parenthesis.
// A third input is given to the option that third makes.
func loss(python string, f lossFunc, third func(ten) nn.Option, opts []nn.Option, in ...input) (all []trial) {
	for reduction, extra := range map[string][]nn.Option{"mean": nil, "sum": {nn.Summed()}, "none": {nn.Unreduced()}} {
		all = append(all, call(python+", reduction='"+reduction+"')", func(in []ten) ten {
			opts := slices.Concat(opts, extra)
			if third != nil {
				opts = append(opts, third(in[2]))
			}
			return f(in[0], in[1], opts...)
		}, in...))
	}
	return all
}

func losses() []trial {
	with := func(opts ...nn.Option) []nn.Option { return opts }
	logits, labels, weights := normal(6, 4), exactly([]int{0, 3, 1, 1, 2, 0}), fixed(between(0.5, 2, 4))
	shares := input{make: func(d tensor.DType) ten { return tensor.Randn(6, 4).Softmax(1).As(d) }}
	harsh := values([][]float64{{-300, 100, 500}, {-inf, 1, 2}})
	const ce, bce = "F.cross_entropy(a, b", "F.binary_cross_entropy_with_logits(a, b"
	return slices.Concat(
		loss(ce, nn.CrossEntropy, nil, nil, logits, labels),
		loss(ce, nn.CrossEntropy, nil, nil, normal(40, 70), below(70, 40)),
		loss(ce, nn.CrossEntropy, nil, nil, normal(4), exactly(2)),
		loss(ce, nn.CrossEntropy, nil, nil, harsh, exactly([]int{0, 1})),
		loss(ce, nn.CrossEntropy, nil, nil, logits, exactly([]int{0, -100, 1, -100, 2, 0})),
		loss(ce+".long()", nn.CrossEntropy, nil, nil, logits, exactly([]uint8{0, 3, 1, 1, 2, 0})),
		loss(ce+", ignore_index=1", nn.CrossEntropy, nil, with(nn.Ignore(1)), logits, labels),
		loss(ce+", ignore_index=1", nn.CrossEntropy, nil, with(nn.Ignore(1)), normal(2, 3), exactly([]int{1, 1})),
		loss(ce+", c", nn.CrossEntropy, nn.ClassWeights, nil, logits, labels, weights),
		loss(ce+", label_smoothing=0.2", nn.CrossEntropy, nil, with(nn.Smoothing(0.2)), logits, labels),
		loss(ce+", c, ignore_index=0, label_smoothing=0.2", nn.CrossEntropy, nn.ClassWeights, with(nn.Smoothing(0.2), nn.Ignore(0)), logits, labels, weights),
		loss(ce, nn.CrossEntropy, nil, nil, logits, shares),
		loss(ce+", c, label_smoothing=0.2", nn.CrossEntropy, nn.ClassWeights, with(nn.Smoothing(0.2)), logits, shares, weights),
		loss(ce, nn.CrossEntropy, nil, nil, normal(2, 3, 4, 5), below(3, 2, 4, 5)),
		loss(ce, nn.CrossEntropy, nil, with(nn.ClassAxis(1)), normal(2, 3, 3), below(3, 2, 3)),
		loss("F.cross_entropy(a.transpose(1, 2), b", nn.CrossEntropy, nil, nil, normal(2, 3, 5), below(5, 2, 3)),
		loss("F.nll_loss(a, b, c", nn.NLL, nn.ClassWeights, nil, logits, labels, weights),
		loss(bce, nn.BinaryCrossEntropy, nil, nil, logits, shares),
		loss(bce, nn.BinaryCrossEntropy, nil, nil, values([]float64{-500, 0, 0, 500, 500}), fixed(values([]float64{1, 0, 1, 1, 0}))),
		loss(bce+", pos_weight=c", nn.BinaryCrossEntropy, nn.PositiveWeight, nil, logits, fixed(shares), weights),
		loss(bce+".to(a.dtype) * 0.8 + 0.1", nn.BinaryCrossEntropy, nil, with(nn.Smoothing(0.2)), logits, coins(6, 4)),
		loss("F.mse_loss(a, b", nn.MSE, nil, nil, logits, logits), loss("F.l1_loss(a, b", nn.L1, nil, nil, logits, logits),
		loss("F.huber_loss(a, b, delta=0.7", nn.Huber, nil, with(nn.Delta(0.7)), logits, logits),
		inWide(call("F.kl_div(a.log_softmax(-1), b, reduction='batchmean')", func(in []ten) ten { return nn.KLDivergence(in[0], in[1]) },
			normal(2, 3), fixed(values([][]float64{{0, 0.25, 0.75}, {1, 0, 0}})))),
	)
}

// training takes the steps of train in reference.py. The weights are compared afterward.
func training(python string, parts int, optimizer func(m nn.Sequential) *optim.Optimizer) trial {
	model := func() nn.Sequential { return nn.Sequential{nn.NewLinear(5, 20), nn.Tanh{}, nn.NewLinear(20, 3)} }
	python = strings.NewReplacer("$", "m.parameters()", "lr.", "torch.optim.lr_scheduler.").Replace(python)
	c := method("nn.Sequential(nn.Linear(5, 20), nn.Tanh(), nn.Linear(20, 3))", "train(m, a, b, torch.optim."+python+")", model,
		func(m nn.Sequential, in []ten) []ten {
			opt, xs, ys, turn := optimizer(m), in[0].Chunk(0, parts), in[1].Chunk(0, parts), -1
			loss := func() ten {
				turn = (turn + 1) % parts
				return nn.CrossEntropy(m.Forward(xs[turn]), ys[turn])
			}
			var losses []ten
			for range 8 {
				if parts == 1 {
					losses = append(losses, opt.Minimize(loss))
				} else {
					losses = append(losses, opt.Accumulate(parts, loss))
				}
			}
			return []ten{tensor.Stack(0, losses...)}
		}, normal(12, 5), below(3, 12))
	return c.upTo(0)
}

func optimizers() []trial {
	type maker = func(params []ten, rate float64, opts ...optim.Option) *optim.Optimizer
	of := func(f maker, rate float64, opts ...optim.Option) func(nn.Sequential) *optim.Optimizer {
		return func(m nn.Sequential) *optim.Optimizer { return f(nn.Params(m), rate, opts...) }
	}
	const clipNorm = "lambda p: nn.utils.clip_grad_norm_(p, 0.2)"
	return inWide(
		training("SGD($, 0.1)", 1, of(optim.NewSGD, 0.1)),
		training("SGD($, 0.1, 0.9, weight_decay=0.05)", 1, of(optim.NewSGD, 0.1, optim.Momentum(0.9), optim.WeightDecay(0.05))),
		training("SGD($, 0.1, 0.8, nesterov=True), "+clipNorm, 1, of(optim.NewSGD, 0.1, optim.Momentum(0.8), optim.Nesterov(), optim.ClipNorm(0.2))),
		training("SGD($, 0.1), lambda p: nn.utils.clip_grad_value_(p, 0.02)", 1, of(optim.NewSGD, 0.1, optim.ClipValue(0.02))),
		training("SGD($, 0.1), lambda p: nn.utils.clip_grad_norm_(p, 100)", 1, of(optim.NewSGD, 0.1, optim.ClipNorm(100))),
		training("Adam($, 0.01)", 1, of(optim.NewAdam, 0.01)),
		training("Adam($, 0.01, (0.5, 0.9), 1e-3, 0.1), "+clipNorm, 1,
			of(optim.NewAdam, 0.01, optim.Betas(0.5, 0.9), optim.Epsilon(1e-3), optim.WeightDecay(0.1), optim.ClipNorm(0.2))),
		training("AdamW($, 0.01)", 1, of(optim.NewAdamW, 0.01)),
		training("AdamW($, 0.01, weight_decay=0.5), "+clipNorm+", parts=3", 3, of(optim.NewAdamW, 0.01, optim.WeightDecay(0.5), optim.ClipNorm(0.2))),
		training("RMSprop($, 0.003)", 1, of(optim.NewRMSProp, 0.003)),
		training("RMSprop($, 0.003, 0.9, 1e-3, 0.1, 0.5)", 1,
			of(optim.NewRMSProp, 0.003, optim.Alpha(0.9), optim.Epsilon(1e-3), optim.WeightDecay(0.1), optim.Momentum(0.5))),
		training("SGD($, 0.2), schedule=lambda o: lr.StepLR(o, 3, 0.5)", 1, of(optim.NewSGD, 0.2, optim.StepDecay(3, 0.5))),
		training("SGD($, 0.2), schedule=lambda o: lr.CosineAnnealingLR(o, 8, 0.02)", 1, of(optim.NewSGD, 0.2, optim.Cosine(8, 0.1))),
		training("SGD($, 0.2), schedule=lambda o: lr.SequentialLR(o, [lr.LinearLR(o, 1 / 3, 1, 2), lr.CosineAnnealingLR(o, 5)], [3])", 1,
			of(optim.NewSGD, 0.2, optim.Warmup(3), optim.Cosine(8, 0))),
		training("AdamW([{'params': m[0].parameters()}, {'params': m[2].parameters(), 'lr': 0.03, 'weight_decay': 0}], 0.01, weight_decay=0.3), "+
			"schedule=lambda o: lr.LambdaLR(o, lambda step: 1 / (1 + step))", 1,
			func(m nn.Sequential) *optim.Optimizer {
				return optim.NewAdamW(nn.Params(m), 0.01, optim.Group(nn.Params(m[2]), optim.Rate(0.03), optim.WeightDecay(0)), optim.WeightDecay(0.3),
					optim.Schedule(func(step int) float64 { return 1 / float64(1+step) }))
			}),
	)
}
