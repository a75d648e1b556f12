package main

import "fmt"

type pair struct{ a, b int }

func kind[T any]() any {
	type local int
	return local(0)
}

func main() {
	s := []int{1, 2}
	p, q := &s[0], &s[1]
	*p, *q = s[1], s[0]
	r := &pair{3, 4}
	r.a, r.b = r.b, r.a
	fmt.Println(s, *r, struct{ a, _ int }{1, 2})

	var none *[2]int
	for i := range *none {
		fmt.Println(i)
	}
	type pointer *int
	func() {
		defer func() { fmt.Println(recover()) }()
		fmt.Println(&*pointer(p) == p)
		fmt.Println(&(*none))
	}()
	fmt.Println(kind[int]() == kind[int](), kind[int]() == kind[string]())

	defer func() { fmt.Println(recover()) }()
	n := 2
	_ = make([]int, n, 1)
}
