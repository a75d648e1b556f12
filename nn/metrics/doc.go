// Package metrics scores predictions, with scikit-learn's values. Predictions come first and
// labels second, as in package nn, which is the reverse of scikit-learn's order.
//
//	logits := model.Forward(test.X)
//	fmt.Println(metrics.F1(logits, test.Y, metrics.Macro()), metrics.AUC(logits.Softmax(-1), test.Y))
//
// The tensors may be of any dtype and on any device. They are read to the host, and no
// gradient flows through a metric. Positions with the class -100 are left out, as in
// nn.CrossEntropy. Misuse, a NaN included, panics with a *tensor.Error.
package metrics
