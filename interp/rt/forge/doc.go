// Package forge makes what package reflect cannot: named types, recursive types,
// embedded fields and methods. A forged type is a real Go type, so fmt, json,
// errors.As and any other compiled code treat a cell's values as they treat
// their own. It is not public API.
//
// This is the only package that knows how the Go runtime lays out a type. It
// copies each header from one that reflect built, measures the header's size
// instead of assuming it, and changes only the fields that give a type its name
// and methods. Verify checks the result against the running Go version.
//
// Types live for ever, as those of package reflect do.
package forge
