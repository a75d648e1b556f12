// Package nn has the layers and losses of neural networks, and the functions that work
// on whole models. Layouts, initial weights and results are PyTorch's.
//
// # Models
//
// A model is any Go value that holds tensors: a [Sequential], or your own struct, slice
// or map of layers. Nothing is registered, and the methods are yours to name.
//
//	type Block struct {
//		norm     *nn.LayerNorm
//		up, down *nn.Linear
//	}
//
//	func (b Block) Forward(x *tensor.Tensor) *tensor.Tensor {
//		return x.Add(b.down.Forward(b.up.Forward(b.norm.Forward(x)).GELU()))
//	}
//
// [Params], [Freeze], [To], [Eval], [Save] and [Load] find the parts by reflection, in
// lower-case fields too. They cannot see what a function has captured. A field's tag
// changes how it is treated:
//
//	nn:"frozen"     saved and moved, but not trained, like a PyTorch buffer
//	nn:"-"          skipped
//	nn:"name=wte"   saved under another name
//	nn:"inline"     adds no level to the names of its parts
//
// Words combine with commas, as in nn:"frozen,name=mask".
//
// # Training and evaluation
//
// Layers start in training mode. Inside [Eval], dropout does nothing and batch norm
// uses its running statistics. Gradients are a separate matter: nothing is recorded
// unless a tape is watching. Package optim has the optimizers.
//
// The tensors of a layer never belong to a tensor.Scope, wherever the layer is made.
// They live for as long as it can be reached.
//
// # Language models
//
// [RoPE], [GroupedAttention] and [KVCache] are the parts of a decoder. [LoRA] and [Quantize]
// work on the Linear layers of any model. Packages pretrained and onnx open other people's models.
//
// # Errors
//
// Misuse panics with a *tensor.Error that names the layer and the shapes. Save and Load
// return errors.
package nn
