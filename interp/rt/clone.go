package rt

import (
	"reflect"

	"github.com/gradbook/gradbook/nn"
)

// cloneModel is nn.Clone. The model goes in behind a pointer, so that it keeps its static type.
func cloneModel(args []reflect.Value) []reflect.Value {
	model := reflect.New(args[0].Type())
	model.Elem().Set(args[0])
	return results(reflect.ValueOf(nn.Clone(model.Interface())).Elem())
}
