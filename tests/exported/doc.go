// Package exported compares what notebooks print with what their exported programs print. It is
// not public API.
package exported
