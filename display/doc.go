// Package display shows things in a notebook: live curves, progress bars, plots, images
// and any Go value.
//
// A [Curve] redraws in place while a loop adds to it, and [Progress] draws a bar:
//
//	curve := display.NewCurve("loss", display.LogY(), display.Smooth(0.9))
//	for range display.Progress(epochs) {
//		for xb, yb := range data.Batches(x, y, 50) {
//			curve.Add("train", step(xb, yb))
//		}
//		curve.Add("validation", evaluate())
//	}
//
// [Curve.Run] puts several runs in one curve, and [Row] puts figures side by side.
//
// [Line], [Scatter], [Bar], [Histogram], [Heatmap], [Image] and [Confusion] each show one
// figure. Where they take a value of type any, it is a tensor or a Go slice of numbers.
// For anything else, build a gonum *plot.Plot and pass it to [Show].
//
// Figures read well in light and dark themes, need no browser extension, and survive
// NaN, infinities and any range. Showing a tensor does not keep it. Misuse panics with
// a *tensor.Error.
//
// Everything has a plain-text form. A compiled program prints that, and [SaveAs] and
// [Curve.Save] write the pictures to files.
package display
