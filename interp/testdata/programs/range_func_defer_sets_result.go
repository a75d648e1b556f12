package main

import (
	"fmt"
	"slices"
)

func doubled() (n int) {
	for range slices.Values([]int{1, 2}) {
		defer func() { n *= 2 }()
	}
	return 3
}

func main() { fmt.Println(doubled()) }
