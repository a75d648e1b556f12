package rt

import (
	"reflect"
	"unicode/utf8"
)

// Extreme returns the built-in max, or min.
func Extreme(greatest bool) Op {
	return func(args []reflect.Value) []reflect.Value {
		best := settable(args[0])
		for _, v := range args[1:] {
			switch {
			case v.CanInt():
				best.SetInt(extreme(greatest, best.Int(), v.Int()))
			case v.CanUint():
				best.SetUint(extreme(greatest, best.Uint(), v.Uint()))
			case v.CanFloat():
				best.SetFloat(extreme(greatest, best.Float(), v.Float()))
			default:
				best.SetString(extreme(greatest, best.String(), v.String()))
			}
		}
		return results(best)
	}
}

func extreme[T int64 | uint64 | float64 | string](greatest bool, a, b T) T {
	if greatest {
		return max(a, b)
	}
	return min(a, b)
}

// Complex returns the built-in complex, real or imag, with its result type.
func Complex(name string, result *Type) Op {
	return func(args []reflect.Value) []reflect.Value {
		v := reflect.New(result.Static()).Elem()
		switch name {
		case "complex":
			v.SetComplex(complex(args[0].Float(), args[1].Float()))
		case "real":
			v.SetFloat(real(args[0].Complex()))
		default:
			v.SetFloat(imag(args[0].Complex()))
		}
		return results(v)
	}
}

// Convert returns the Op of a conversion that yaegi cannot be left with: one of
// strings, or one that reflect would round twice or saturate differently.
func Convert(typ reflect.Type) Op {
	return func(args []reflect.Value) []reflect.Value {
		x := args[0]
		switch {
		case typ.Kind() == reflect.Float32 && x.CanInt():
			return results(reflect.ValueOf(float32(x.Int())))
		case typ.Kind() == reflect.Float32 && x.CanUint():
			return results(reflect.ValueOf(float32(x.Uint())))
		case typ.Kind() == reflect.Int32 && x.CanFloat():
			return results(reflect.ValueOf(int32(x.Float())))
		case typ.Kind() == reflect.String && x.CanUint() && x.Uint() > utf8.MaxRune:
			return results(reflect.ValueOf(string(utf8.RuneError)))
		}
		return results(x.Convert(typ))
	}
}
