// Package vision loads images as tensors, and resizes and augments them.
//
// An image is Float32 [channels height width], from 0 to 1. It has one channel if it is
// grey, three if it is in colour, and four if some of it is transparent. The functions
// that change an image take any leading axes, so they work on a batch too, and gradients
// flow through them.
//
//	paths, labels, classes, err := vision.Folder("pets")
//	batches := data.Loader(len(paths), 32, func(i int) (x, y *tensor.Tensor) {
//		picture := vision.RGB(must(vision.Load(paths[i])))
//		return vision.RandomFlip(vision.RandomResizedCrop(picture, 64, 64)), tensor.Of(labels[i])
//	})
//
// The random forms choose anew for each image of a batch, with the generator that
// tensor.Seed sets or that tensor.Generator.Use puts in its place.
package vision
