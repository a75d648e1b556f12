//go:build !((linux || darwin) && (amd64 || arm64))

package mpi

import (
	"errors"

	"github.com/gradbook/gradbook/internal/ranks"
)

var errSystem = errors.New("MPI needs Linux or macOS on amd64 or arm64 (on Windows, use WSL 2)")

// Describe says that this system has no MPI.
func Describe() (string, error) { return "", errSystem }

// Open says that this system has no MPI.
func Open(func()) (ranks.Link, error) { return nil, errSystem }

// Exit returns, since there is no library to take leave of.
func Exit() {}
