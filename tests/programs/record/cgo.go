// Allocates through cgo, from the main goroutine and from another.
package main

// #cgo LDFLAGS: -lcudart
// #include <cuda_runtime_api.h>
import "C"
import "unsafe"

//go:noinline
func allocate(bytes C.size_t) {
	var block unsafe.Pointer
	C.cudaMalloc(&block, bytes)
}

func main() {
	done := make(chan bool)
	allocate(100) // first
	go func() {
		allocate(200) // second
		done <- true
	}()
	<-done
}
