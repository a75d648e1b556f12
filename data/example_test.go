package data_test

import (
	"fmt"
	"log"

	"github.com/gradbook/gradbook/data"
)

func ExampleBatches() {
	x, y := data.Digits()
	train, test := data.Split(x, y, 0.2)
	fmt.Println(train.X.Shape(), test.X.Shape())
	for xb, yb := range data.Batches(train.X, train.Y, 500) {
		fmt.Println(xb.Shape(), yb.Shape())
	}
	// Output:
	// [1437 64] [360 64]
	// [500 64] [500]
	// [500 64] [500]
	// [437 64] [437]
}

func ExampleReadCSV() {
	table, err := data.ReadCSV("testdata/plants.csv")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(table)
	kinds, names := table.Categories("kind")
	fmt.Println(table.Tensor("height").Float32s(), kinds.Ints(), names)
	// Output:
	// 3 rows × 3 columns
	//    kind  height  leaves
	//    text   float     int
	// 0  fern     0,5      12
	// 1  palm    3,25
	// 2  fern    0,75       9
	// the table starts on line 3; the text above it was left out
	// [0.5 3.25 0.75] [0 1 0] [fern palm]
}
