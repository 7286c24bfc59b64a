// Dereferences nil and recovers. With an argument, it then does so again and dies.
package main

// #include <stdlib.h> // so that the program loads the C library
import "C"

import (
	"fmt"
	"os"
)

var nothing *int

func survive() {
	defer func() {
		if recover() != nil {
			fmt.Println("recovered")
		}
	}()
	*nothing = 1
}

func main() {
	survive()
	if len(os.Args) > 1 {
		*nothing = 1
	}
}
