// Package native handles values and functions whose types are known only at run
// time, as compiled code would and without package reflect's cost. It is not public
// API.
//
// Values lie in records: heap objects in which each value has Go's own layout, so
// the collector is exact. The package copies between records, calls compiled
// functions with arguments from a record, and makes func values that compiled code
// can call.
//
// It depends on Go's register calling convention and on a few functions that the
// runtime keeps reachable by name. Verify checks both against the running Go.
package native
