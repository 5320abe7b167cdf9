package main

//go:generate castnn compile ../digits/digits.onnx -o build

/*
#cgo CFLAGS: -I${SRCDIR}/build
#cgo LDFLAGS: ${SRCDIR}/build/libdigits.a -lm -lpthread -ldl
#include "digits.h"
*/
import "C"

import (
	_ "embed"
	"errors"
)

// Go's build cache does not watch libraries. The header has the model's hash, so with this a new
// model is linked anew.
//
//go:embed build/digits.h
var header string

// A Session serves one goroutine at a time.
type Session struct{ handle *C.digits_session }

type Image [C.DIGITS_INPUT_IMAGE_ELEMENTS]float32
type Probabilities [C.DIGITS_OUTPUT_PROBABILITIES_ELEMENTS]float32

func NewSession() (*Session, error) {
	session := &Session{}
	if err := session.check(C.digits_create(nil, &session.handle)); err != nil {
		session.Close() // One that failed holds its message, and is destroyed like any other.
		return nil, err
	}
	return session, nil
}

// Run passes Go's own memory, of which the library keeps no pointer.
func (s *Session) Run(image *Image) (result Probabilities, err error) {
	err = s.check(C.digits_run(s.handle, (*C.float)(&image[0]), (*C.float)(&result[0])))
	return result, err
}

func (s *Session) Close() {
	C.digits_destroy(s.handle)
	s.handle = nil
}

func (s *Session) check(status C.castnn_status) error {
	if status == C.CASTNN_OK {
		return nil
	}
	return errors.New(C.GoString(C.digits_error(s.handle)))
}
