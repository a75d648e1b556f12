// Package data gets numbers into tensors and out again: built-in data sets, batches,
// array files and tables.
//
// # Training data
//
// [Digits] is built in, and [MNIST] is downloaded once. [Split] holds out a test set,
// and [Batches] yields shuffled batches, in a new order each time it is ranged over:
//
//	x, y := data.Digits()
//	train, test := data.Split(x, y, 0.2)
//	for xb, yb := range data.Batches(train.X, train.Y, 50) {
//		...
//	}
//
// [Loader] makes batches of what is too large to hold, such as a folder of images.
// Shuffling draws on the generator that tensor.Seed sets, so a notebook repeats its results.
//
// # Files
//
// [Load], [LoadAll] and [LoadNamed] read NumPy, safetensors and IDX files, and tell the format from
// the content. They never run code from a file, and refuse a cut or oversized one before
// they allocate for it. [Save] and [SaveAll] replace a file whole or not at all.
//
// # Tables
//
// [ReadCSV], [ReadParquet], [ReadJSON] and [TableOf] make a [Table], which can be filtered,
// sorted, joined, grouped, saved and turned into tensors. To number labels, call
// [Table.Categories] once, and give its names to [Table.Codes] for every other file or column.
//
// Reading and writing return errors, which name the file. Misuse panics with a
// *tensor.Error, as tensor operations do. New tensors go on the default device.
package data
