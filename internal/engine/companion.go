package engine

// Companion returns what SetCompanion attached to t, or nil.
func Companion[T Handle](t *T) any {
	if t == nil {
		return nil
	}
	rt.Lock()
	defer rt.Unlock()
	if p := Convert[Tensor](t).companion; p != nil {
		return *p
	}
	return nil
}

// SetCompanion attaches a value to t, to live as long as t can be reached. Results do not inherit
// it. Package nn keeps a weight's adapter and quantisation scales there, because a new field of
// nn.Linear would break the programs that write one as Linear{weight, bias}.
func SetCompanion[T Handle](t *T, v any) {
	rt.Lock()
	defer rt.Unlock()
	Convert[Tensor](t).companion = &v
}

// Unchanged reports whether no tape follows any of the tensors, and each still has the buffer and
// the layout of the clone at its index. Since nothing that shares a buffer can write to it, they
// then have the same values.
func Unchanged[T Handle](tensors, clones []*T) bool {
	rt.Lock()
	defer rt.Unlock()
	for i, t := range tensors {
		now, then := Convert[Tensor](t).find(), Convert[Tensor](clones[i]).find()
		if now == nil || then == nil || now.buf != then.buf || now.View != then.View || now.tapes.anyRecording() {
			return false
		}
	}
	return true
}
