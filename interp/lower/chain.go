package lower

import (
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/internal/engine/ext"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
)

// feedsChain reports whether a call is an elementwise tensor operation whose result only
// the next operation of the same expression sees. The runtime can then join the two.
func (t *translator) feedsChain(call *ssa.Call) bool {
	if ext.Postponing(tensorMethod(call)) == nil {
		return false
	}
	use := onlyUse(call)
	if operand, ok := use.(*ssa.MakeInterface); ok {
		use = onlyUse(operand)
	}
	next, ok := use.(*ssa.Call)
	span := t.spans.at(call.Pos())
	return ok && next.Block() == call.Block() && span != nil && span == t.spans.at(next.Pos()) && ext.ContinuesChain(tensorMethod(next))
}

// tensorMethod returns the name of the method of *tensor.Tensor that is called, or "".
func tensorMethod(call *ssa.Call) string {
	fn := call.Call.StaticCallee()
	if fn == nil || fn.Blocks != nil || !check.IsTensorMethod(fn.Signature) {
		return ""
	}
	return fn.Name()
}

// postponing returns the name that is bound to the stand-in of an elementwise method.
func (t *translator) postponing(method *ssa.Function) string {
	type standIn struct{ method *ssa.Function }
	return t.bindOnce(standIn{method}, method.Name(), func() reflect.Value {
		return must(rt.Compiled(method.String(), reflect.ValueOf(ext.Postponing(method.Name())), t.staticSignature(method.Signature)))
	})
}
