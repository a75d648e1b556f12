package main

import "fmt"

// The func and the interface make each pointer to a node one that is released as it dies.
type node struct {
	children []*node
	next     *node
	byName   map[string]*node
	value    any
	visit    func()
}

func last(n *node) *node {
	for len(n.children) > 0 {
		n = n.children[len(n.children)-1]
	}
	return n
}

func reverse(n *node) (head *node) {
	for n != nil {
		n.next, head, n = head, n, n.next
	}
	return head
}

func main() {
	var root *node
	for i := range 200 {
		n := &node{value: i, next: root}
		if root != nil {
			n.children, n.byName = append(n.children, root, root), map[string]*node{"next": root}
		}
		root = n
	}
	fmt.Println(last(root).value)
	steps := 0
	for n := root; n.next != nil && n.next.next != nil; n = n.next.next {
		steps++
	}
	for n := root; n != nil; n = n.byName["next"] {
		steps++
	}
	for list := root.children; len(list) > 0; list = list[0].children {
		steps++
	}
	for v := any(root); v.(*node) != nil; v = v.(*node).next {
		steps++
	}
	for n := *root; n.next != nil; n = *n.next {
		steps++
	}
	fmt.Println(steps, reverse(root).next.value)
}
