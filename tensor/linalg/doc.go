// Package linalg solves linear systems and factors matrices, with the conventions of
// torch.linalg.
//
//	weights := linalg.LstSq(x, y)                // least squares
//	_, s, vh := linalg.SVD(x.Sub(x.Mean(0)))     // principal components, as the rows of vh
//
// A matrix is the last two axes of a Float32 or Float64 tensor, and any before them are a
// batch. The results have its dtype and device, and gradients of any order. The work is done
// on the host in Float64, by gonum's LAPACK, so a call waits for a GPU and copies both ways.
//
// Misuse panics with a *tensor.Error, and so does a matrix that has no answer: errors.Is finds
// [ErrSingular] or [ErrIndefinite] in it.
//
// Importing this package puts gradbook's matrix product under gonum's mat too, unless the
// program has chosen another BLAS.
package linalg
