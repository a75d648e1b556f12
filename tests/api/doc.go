// Package api tests that the public packages still offer all that the latest release did.
// It is not public API.
//
// The files in testdata are the type data of that release, commit b0d57ed. After a release,
// write them again from its checkout:
//
//	go test ./tests/api -release FOLDER
package api
