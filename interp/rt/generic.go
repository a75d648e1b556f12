package rt

import (
	"iter"
	"math/rand/v2"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/symbols"
)

// Generic returns an instance of one of the generic functions
// that live among compiled ones, or nil if there is no such thing. The static
// type has a method's receiver first.
func Generic(name string, typeArgs []*Type, static reflect.Type) Op {
	pointerMethod := func(method any) Op { return retype(reflect.ValueOf(method), static).Call }
	storing := func(method any) Op { // its last argument
		op := pointerMethod(method)
		return func(args []reflect.Value) []reflect.Value {
			keptValue(args[len(args)-1])
			return op(args)
		}
	}
	switch name {
	case "iter.Pull", "iter.Pull2":
		return func(args []reflect.Value) []reflect.Value { return pull(args[0], static.Out(0)) }
	case "sync.OnceValue", "sync.OnceValues":
		return func(args []reflect.Value) []reflect.Value {
			once := sync.OnceValue(func() []reflect.Value {
				values := deferred{fn: args[0]}.call(nil)
				for _, v := range values {
					keptValue(v)
				}
				return values
			})
			return results(reflect.MakeFunc(static.Out(0), func([]reflect.Value) []reflect.Value { return once() }))
		}
	case symbols.Module + "/nn.Clone":
		return cloneModel
	case "errors.AsType":
		return func(args []reflect.Value) []reflect.Value { return asType(args[0], typeArgs[0]) }
	case "math/rand/v2.N":
		return randomBelow
	case "reflect.TypeFor":
		return func([]reflect.Value) []reflect.Value { return results(reflect.ValueOf(typeArgs[0].Dynamic())) }
	case "reflect.TypeAssert":
		assert := Assert(nil, typeArgs[0], true)
		return func(args []reflect.Value) []reflect.Value {
			x := args[0].Interface().(reflect.Value).Interface()
			return assert(results(reflect.ValueOf(&x).Elem()))
		}
	case "sync/atomic.Pointer.Load":
		return pointerMethod((*atomic.Pointer[byte]).Load)
	case "sync/atomic.Pointer.Store":
		return storing((*atomic.Pointer[byte]).Store)
	case "sync/atomic.Pointer.Swap":
		return storing((*atomic.Pointer[byte]).Swap)
	case "sync/atomic.Pointer.CompareAndSwap":
		return storing((*atomic.Pointer[byte]).CompareAndSwap)
	}
	return nil
}

// pull is iter.Pull for a sequence of any number of values.
func pull(seq reflect.Value, nextType reflect.Type) []reflect.Value {
	var caller, producer *stack // the two never run at once
	next, stop := iter.Pull(func(yield func([]reflect.Value) bool) {
		producer = enter(caller.context.Job)
		defer func() {
			caller.cause, caller.exitAt, caller.flight = producer.cause, producer.exitAt, producer.flight
			producer.leave()
		}()
		deferred{fn: seq, args: results(reflect.MakeFunc(seq.Type().In(0), func(values []reflect.Value) []reflect.Value {
			more := yield(values)
			producer.context.Job = caller.context.Job // a later cell may have asked
			producer.stop = caller.stop
			return results(reflect.ValueOf(more))
		}))}.call(nil)
	})
	return results(reflect.MakeFunc(nextType, func([]reflect.Value) []reflect.Value {
		caller = currentStack()
		values, ok := next()
		for i := len(values); i < nextType.NumOut()-1; i++ {
			values = append(values, reflect.Zero(nextType.Out(i)))
		}
		return append(values, reflect.ValueOf(ok))
	}), reflect.ValueOf(func() {
		if c := task.Current(); c != nil {
			caller = c.Frames.(*stack)
		}
		stop()
	}))
}

// asType is errors.AsType.
func asType(v reflect.Value, t *Type) []reflect.Value {
	err, _ := v.Interface().(error)
	target := reflect.New(t.Dynamic())
	found := as(err, target.Interface())
	return results(retype(target, reflect.PointerTo(t.Static())).Elem(), reflect.ValueOf(found))
}

// randomBelow is rand.N.
func randomBelow(args []reflect.Value) []reflect.Value {
	n := args[0]
	if integer(n) <= 0 {
		panic("invalid argument to N")
	}
	limit := n.Convert(reflect.TypeFor[uint64]()).Uint()
	return results(reflect.ValueOf(rand.Uint64N(limit)).Convert(n.Type()))
}
