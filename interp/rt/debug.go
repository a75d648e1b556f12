package rt

// Panicking tells a deferred call whether a panic is leaving the call that deferred it.
// The identity is nil if none is, and stays the same as one panic passes through calls.
func Panicking() (identity any, describe func() string) {
	if p := currentStack().top.panicking; p != nil && !p.recovered {
		return p, func() string { return describePanic(p.value) }
	}
	return nil, nil
}
