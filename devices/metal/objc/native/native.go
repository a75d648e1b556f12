//go:build darwin || linux

// Package native is the objc.Runtime of a real system, through purego. It builds on
// Linux only so that its calling conventions can be tested there. It is not public API.
package native

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/gradbook/gradbook/devices/metal/objc"
)

type system struct {
	frameworks []uintptr
	msgSend    uintptr
	selectors  map[string]uintptr

	pushPool     func() uintptr
	popPool      func(pool uintptr)
	getClass     func(name string) objc.ID
	registerName func(name string) uintptr

	// objc_msgSend takes its arguments as the method does, so each shape has its own type.
	sendSizes   func(to objc.ID, selector uintptr, a, b objc.Size)
	sendScaled  func(to objc.ID, selector, a, b, c, d, e, f uintptr, alpha, beta float64) objc.ID
	sendPointer func(to objc.ID, selector uintptr) unsafe.Pointer
}

// Open loads the Objective-C runtime and the frameworks.
func Open(library string, frameworks ...string) (objc.Runtime, error) {
	s := &system{selectors: map[string]uintptr{}}
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, err
	}
	for _, path := range frameworks {
		framework, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_GLOBAL)
		if err != nil {
			return nil, err
		}
		s.frameworks = append(s.frameworks, framework)
	}
	if s.msgSend, err = purego.Dlsym(handle, "objc_msgSend"); err != nil {
		return nil, err
	}
	purego.RegisterFunc(&s.sendSizes, s.msgSend)
	purego.RegisterFunc(&s.sendScaled, s.msgSend)
	purego.RegisterFunc(&s.sendPointer, s.msgSend)
	for name, function := range map[string]any{
		"objc_autoreleasePoolPush": &s.pushPool,
		"objc_autoreleasePoolPop":  &s.popPool,
		"objc_getClass":            &s.getClass,
		"sel_registerName":         &s.registerName,
	} {
		address, err := purego.Dlsym(handle, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", library, err)
		}
		purego.RegisterFunc(function, address)
	}
	return s, nil
}

func (s *system) Pool(f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer s.popPool(s.pushPool())
	f()
}

func (s *system) Class(name string) objc.ID { return s.getClass(name) }

func (s *system) Call(function string, args ...uintptr) uintptr {
	for _, framework := range s.frameworks {
		if address, err := purego.Dlsym(framework, function); err == nil {
			result, _, _ := purego.SyscallN(address, args...)
			return result
		}
	}
	return 0
}

func (s *system) selector(name string) uintptr {
	selector, ok := s.selectors[name]
	if !ok {
		selector = s.registerName(name)
		s.selectors[name] = selector
	}
	return selector
}

// Integer arguments go in registers, so a method ignores the zeros past its own.
func padded(args []uintptr) (all [3]uintptr) {
	copy(all[:len(args)], args)
	return all
}

func (s *system) Send(to objc.ID, selector string, args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(s.msgSend, append([]uintptr{uintptr(to), s.selector(selector)}, args...)...)
	return result
}

func (s *system) SendBytes(to objc.ID, selector string, data []byte, args ...uintptr) uintptr {
	a := padded(args)
	result, _, _ := purego.SyscallN(s.msgSend, uintptr(to), s.selector(selector), uintptr(unsafe.Pointer(&data[0])), a[0], a[1], a[2])
	return result
}

func (s *system) SendSizes(to objc.ID, selector string, a, b objc.Size) {
	s.sendSizes(to, s.selector(selector), a, b)
}

func (s *system) SendScaled(to objc.ID, selector string, a [6]uintptr, alpha, beta float64) objc.ID {
	return s.sendScaled(to, s.selector(selector), a[0], a[1], a[2], a[3], a[4], a[5], alpha, beta)
}

func (s *system) SendForError(to objc.ID, selector string, args ...uintptr) (result, failure objc.ID) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&failure)
	result = objc.ID(s.Send(to, selector, append(args[:len(args):len(args)], uintptr(unsafe.Pointer(&failure)))...))
	return result, failure
}

func (s *system) SendForPointer(to objc.ID, selector string) unsafe.Pointer {
	return s.sendPointer(to, s.selector(selector))
}
