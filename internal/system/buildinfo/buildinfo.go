// Package buildinfo tells which gradbook the running program holds. It is not
// public API.
package buildinfo

import "runtime/debug"

// Module is gradbook's module path.
const Module = "github.com/gradbook/gradbook"

// Development is the version of a build that knows no other.
const Development = "devel"

// release is set by the linker in release archives and custom builds.
var release string

// Version returns a module version such as v1.2.0, or Development.
func Version() string {
	if release != "" {
		return release
	}
	if m := module(); m != nil && m.Replace == nil && m.Version != "" && m.Version != "(devel)" {
		return m.Version
	}
	return Development
}

// Published reports whether the go command can download this very version.
func Published() bool {
	m := module()
	return m != nil && m.Sum != ""
}

// LinkerFlags returns the -ldflags that give a build the version.
func LinkerFlags(version string) string {
	return "-X " + Module + "/internal/system/buildinfo.release=" + version
}

func module() *debug.Module {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return nil
	}
	for _, m := range append(info.Deps, &info.Main) {
		if m.Path == Module {
			return m
		}
	}
	return nil
}
