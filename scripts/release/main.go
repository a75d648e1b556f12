// Release builds gradbook's archives and their checksums, from the root of a checkout.
//
//	go run ./scripts/release [-o DIR] [-targets OS/ARCH,...] VERSION
//
// The same commit, version and Go toolchain always give the same bytes.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/gradbook/gradbook/internal/system/buildinfo"
)

const allTargets = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64"

// stamp is the time of every file in an archive.
var stamp = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

func main() {
	dir := flag.String("o", "dist", "the folder to write to")
	targets := flag.String("targets", allTargets, "the systems to build for")
	flag.Parse()
	if flag.NArg() != 1 || !semver.IsValid(flag.Arg(0)) {
		fmt.Fprintln(os.Stderr, "usage: go run ./scripts/release [-o DIR] [-targets OS/ARCH,...] VERSION, with a version such as v1.2.0")
		os.Exit(2)
	}
	if err := release(*dir, flag.Arg(0), strings.Split(*targets, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func release(dir, version string, targets []string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		system, arch, _ := strings.Cut(target, "/")
		files, err := contents(version, system, arch)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		folder := fmt.Sprintf("gradbook_%s_%s_%s", strings.TrimPrefix(version, "v"), system, arch)
		name, pack := folder+".tar.gz", packTar
		if system == "windows" {
			name, pack = folder+".zip", packZip
		}
		var archive bytes.Buffer
		if err := pack(&archive, folder, files); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), archive.Bytes(), 0o666); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive.Bytes()), name)
		fmt.Printf("%s (%.1f MB)\n", filepath.Join(dir, name), float64(archive.Len())/1e6)
	}
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), sums, 0o666)
}

// contents builds the program for one system, and returns it with the manual and
// the licences.
func contents(version, system, arch string) ([]file, error) {
	goCommand := func(args ...string) (string, error) {
		cmd := exec.Command("go", args...)
		cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0")
		cmd.Stderr = os.Stderr
		text, err := cmd.Output()
		return strings.TrimSpace(string(text)), err
	}
	temp, err := os.MkdirTemp("", "gradbook-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temp)
	program := file{name: "gradbook", mode: 0o755}
	if system == "windows" {
		program.name += ".exe"
	}
	built := filepath.Join(temp, program.name)
	if _, err := goCommand("build", "-trimpath", "-ldflags=-s -w "+buildinfo.LinkerFlags(version), "-o", built, "./cmd/gradbook"); err != nil {
		return nil, err
	}
	if program.content, err = os.ReadFile(built); err != nil {
		return nil, err
	}

	modules, err := goCommand("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/gradbook")
	if err != nil {
		return nil, err
	}
	root, err := goCommand("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	notices, err := licences(append(strings.Split(modules, "\n"), "Go "+root))
	if err != nil {
		return nil, err
	}
	files := []file{program, {"THIRD-PARTY-LICENSES", 0o644, notices}}
	manual, _ := filepath.Glob("docs/*.*")
	for _, name := range append(manual, "README.md", "LICENSE") {
		content, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{filepath.ToSlash(name), 0o644, content})
	}
	return files, nil
}

var licenceName = regexp.MustCompile(`(?i)^(licen[sc]e|copying|notice|ofl)`)

// licences joins the licence files of modules, each given as its name and folder.
func licences(modules []string) (text []byte, err error) {
	slices.Sort(modules)
	for _, module := range slices.Compact(modules) {
		name, dir, _ := strings.Cut(module, " ")
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if licenceName.MatchString(e.Name()) && !e.IsDir() {
				content, err := os.ReadFile(filepath.Join(dir, e.Name()))
				if err != nil {
					return nil, err
				}
				text = fmt.Appendf(text, "==== %s: %s ====\n\n%s\n\n", name, e.Name(), content)
			}
		}
	}
	return text, nil
}

func packTar(w io.Writer, folder string, files []file) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		header := &tar.Header{Name: folder + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: stamp}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func packZip(w io.Writer, folder string, files []file) error {
	archive := zip.NewWriter(w)
	for _, f := range files {
		header := &zip.FileHeader{Name: folder + "/" + f.name, Method: zip.Deflate, Modified: stamp}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
