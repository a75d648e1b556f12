// Package notebooks holds the worked examples, and embeds the one that the command line
// runs when it is given no file. It is not public API.
package notebooks

import _ "embed" // for go:embed

// Digits is the built-in notebook. It trains a classifier of handwritten digits, and
// prints its accuracy on a held-out test set.
//
//go:embed digits.ipynb
var Digits []byte
