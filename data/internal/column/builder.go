package column

import (
	"math"
	"time"
)

// A Builder makes a column from one cell after another. Integers among floats become
// floats, and any other mixture becomes text.
type Builder struct {
	v      Values
	n      int
	double bool // some float is not a float32
	offset int  // of the first time's zone
	drifts bool // the times have other offsets too
	mixed  bool // the times have other zones too
	clock  bool // some time is not midnight
}

// Len returns the number of cells so far.
func (b *Builder) Len() int { return b.n }

// become gives the column a kind that can hold one of the given kind too, and returns it.
func (b *Builder) become(kind Kind) Kind {
	old := b.v.Kind
	switch {
	case old == kind || old == Text || old == Float && kind == Integer:
	case old == Empty:
		n := b.n
		b.v.Kind, b.n = kind, 0
		for range n {
			b.Missing()
		}
	default:
		c := b.Column()
		cells := View{Column: c, N: c.n}
		*b = Builder{v: Values{Kind: Text}}
		if old == Integer && kind == Float {
			b.v.Kind = Float
		}
		for i := range cells.N {
			if cells.Missing(i) {
				b.Missing()
			} else if b.v.Kind == Float {
				b.Int(c.Values().Ints[i])
			} else {
				b.Text(cells.Text(i))
			}
		}
	}
	return b.v.Kind
}

// Missing adds a cell with no value.
func (b *Builder) Missing() {
	switch v := &b.v; v.Kind {
	case Empty:
	case Float:
		v.Floats = append(v.Floats, math.NaN())
	case Text:
		v.Codes = append(v.Codes, -1)
	default:
		v.Ints, v.Absent = append(v.Ints, 0), append(lengthen(v.Absent, b.n), true)
	}
	b.n++
}

func lengthen[T any](s []T, n int) []T { return append(s, make([]T, n-len(s))...) }

// Bool adds a truth value.
func (b *Builder) Bool(x bool) {
	n, text := int64(0), "false"
	if x {
		n, text = 1, "true"
	}
	if b.become(Bool) == Text {
		b.Text(text)
		return
	}
	b.v.Ints, b.n = append(b.v.Ints, n), b.n+1
}

// Int adds an integer.
func (b *Builder) Int(n int64) {
	switch b.become(Integer) {
	case Text:
		b.Text(New(1, Values{Kind: Integer, Ints: []int64{n}}).spell(0))
	case Float:
		b.Float(float64(n), false)
	default:
		b.v.Ints, b.n = append(b.v.Ints, n), b.n+1
	}
}

// Float adds a number, which single says was a float32.
func (b *Builder) Float(x float64, single bool) {
	switch {
	case math.IsNaN(x) && b.v.Kind != Empty:
		b.Missing()
	case b.become(Float) == Text:
		b.Text(formatFloat(x, single))
	default:
		b.v.Floats, b.n, b.double = append(b.v.Floats, x), b.n+1, b.double || !single
	}
}

// Time adds a time, whose zone counts only if zoned. A column of several zones is in UTC.
func (b *Builder) Time(t time.Time, zoned bool) {
	first := b.v.Kind == Empty
	if b.become(Time) == Text {
		b.Text(t.Format(time.RFC3339Nano))
		return
	}
	v := &b.v
	_, offset := t.Zone()
	if first && zoned {
		v.Zone, b.offset = t.Location(), offset
	}
	b.drifts, b.mixed = b.drifts || offset != b.offset, b.mixed || t.Location() != v.Zone
	b.clock = b.clock || zoned || t.Unix()%86400 != 0 || t.Nanosecond() != 0
	if t.Nanosecond() != 0 {
		v.Nanos = append(lengthen(v.Nanos, b.n), int32(t.Nanosecond()))
	}
	v.Ints, b.n = append(v.Ints, t.Unix()), b.n+1
}

// Text adds a text.
func (b *Builder) Text(s string) {
	b.become(Text)
	b.v.Codes, b.v.Words, b.n = append(b.v.Codes, int32(len(b.v.Words))), append(b.v.Words, s), b.n+1
}

// Column ends the building.
func (b *Builder) Column() *Column {
	v := b.v
	if v.Absent != nil {
		v.Absent = lengthen(v.Absent, b.n)
	}
	if v.Nanos != nil {
		v.Nanos = lengthen(v.Nanos, b.n)
	}
	if v.Zone != nil && b.mixed {
		if v.Zone = time.FixedZone("", b.offset); b.drifts || b.offset == 0 {
			v.Zone = time.UTC
		}
	}
	v.Single, v.Days = !b.double, !b.clock
	return New(b.n, v)
}
