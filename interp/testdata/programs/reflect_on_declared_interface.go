package main

import (
	"encoding/json"
	"fmt"
	"reflect"
)

type Shape interface{ Area() float64 }

type Named interface {
	Shape
	fmt.Stringer
}

type Square struct{ Side float64 }

func (s *Square) Area() float64 { return s.Side * s.Side }

type Scene struct {
	Title string
	Main  Shape `json:"main"`
}

func main() {
	shape, named := reflect.TypeFor[Shape](), reflect.TypeOf((*Named)(nil)).Elem()
	for _, t := range []reflect.Type{reflect.TypeOf(3), reflect.TypeOf(Square{}), reflect.TypeOf(&Square{}), shape, named} {
		fmt.Println(t, t.NumMethod(), t.Implements(shape), t.AssignableTo(named), t.Implements(reflect.TypeFor[fmt.Stringer]()))
	}
	var empty Scene
	fmt.Println(json.Unmarshal([]byte(`{"main":{"Side":2},"Title":"t"}`), &empty), empty)
	filled := Scene{Main: &Square{}}
	fmt.Println(json.Unmarshal([]byte(`{"main":{"Side":2}}`), &filled), filled.Main.Area())
	var list []Shape
	fmt.Println(json.Unmarshal([]byte(`[1]`), &list), list)
}
