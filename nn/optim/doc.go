// Package optim has the optimizers that train a model, with PyTorch's updates and defaults.
//
//	opt := optim.NewAdamW(nn.Params(model), 1e-3, optim.ClipNorm(1), optim.Warmup(100))
//	loss := opt.Minimize(func() *tensor.Tensor {
//		return nn.CrossEntropy(model.Forward(x), y)
//	})
//
// [Optimizer.Minimize] is one whole step: it watches the parameters, runs the function,
// takes the gradient, updates the parameters and releases all that the step made. With a
// tape of your own, pass its gradients to [Optimizer.Step]. No gradient is stored between
// steps, so there is nothing to zero.
//
// Clipping, weight decay, parameter groups, schedules, mixed precision and training on several
// ranks are options of the optimizer. For a 16-bit parameter it keeps Float32 state and
// master weights, so small updates add up.
//
// A step happens whole or not at all: neither an interrupt nor a lack of memory leaves some
// parameters updated and others not. No tape records it. An optimizer's state never belongs
// to a tensor.Scope, and nn.Save stores it when the optimizer is in the value saved.
package optim
