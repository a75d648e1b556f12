// Gradbook is a Jupyter kernel for tensor work in Go. It also runs notebooks
// without Jupyter. "gradbook --help" lists the commands.
package main

import "github.com/gradbook/gradbook"

func main() { gradbook.Main() }
