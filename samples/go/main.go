// Reads a digit that is drawn in text.
package main

import (
	"fmt"
	"log"
)

const picture = "" +
	"  ###   " +
	" ## ##  " +
	"    ##  " +
	"    ##  " +
	"   ##   " +
	"  ##    " +
	"  ##    " +
	"  ##### "

func main() {
	var image Image
	for i, mark := range picture {
		if mark == '#' {
			image[i] = 1
		}
	}
	session, err := NewSession()
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	probabilities, err := session.Run(&image)
	if err != nil {
		log.Fatal(err)
	}
	best := 0
	for digit, probability := range probabilities {
		if probability > probabilities[best] {
			best = digit
		}
	}
	fmt.Printf("This is a %d (%.0f%% sure).\n", best, 100*probabilities[best])
}
