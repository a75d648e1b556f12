// Package check turns a cell into a type-checked Go package. It is not public API.
//
// A Notebook keeps each declaration as syntax. For each cell, a view gathers the
// declarations that the cell can reach, and go/types checks them afresh with it.
// So the cost of a cell does not grow with the notebook, and a redefinition needs
// no surgery on types.
//
// A cell is checked twice. First its statements stand in a function, which gives
// the types of the variables that they declare. Then those variables stand at
// package level, where functions can see them, and the statements assign to them.
//
// A Package that is run from source is checked whole, once for each version. A Load
// finds the versions that imports and edits call for.
package check
