package data

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gradbook/gradbook/internal/show/live"
	"github.com/gradbook/gradbook/internal/system/atomicfile"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// A download is a file whose content is known.
type download struct {
	name   string
	size   int
	sha256 string
}

var (
	mnistFiles = [...]download{
		{"train-images-idx3-ubyte.gz", 9912422, "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"},
		{"train-labels-idx1-ubyte.gz", 28881, "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"},
		{"t10k-images-idx3-ubyte.gz", 1648877, "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"},
		{"t10k-labels-idx1-ubyte.gz", 4542, "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"},
	}
	mnistMirrors = []string{"https://ossci-datasets.s3.amazonaws.com/mnist", "https://storage.googleapis.com/cvdf-datasets/mnist"}
	// patience is how long a server may stay silent.
	patience = 30 * time.Second
)

// MNIST returns 60,000 handwritten digits to train on and 10,000 to test on. X is
// Float32 [n 1 28 28] from 0 to 1, and Y is Int64 [n].
//
// If dir is "", the files (12 MB) are downloaded once, checked against their SHA-256
// sums, and kept in $GRADBOOK_CACHE or else in the user's cache folder. [Mirror] names
// another source. Any other dir is a folder that holds the four IDX files, gzipped or
// not; it is read with no network and no checksums, so it may also hold Fashion-MNIST.
//
// MNIST is by Yann LeCun and Corinna Cortes, from NIST data, under CC BY-SA 3.0.
func MNIST(dir string, opts ...Option) (d Dataset, err error) {
	s := settle("MNIST", opts, "Mirror")
	switch {
	case dir != "" && s.mirrors != nil:
		misuse("MNIST", `Mirror does not apply when a folder is read; pass "" to download`)
	case s.mirrors == nil:
		s.mirrors = mnistMirrors
	}
	if dir == "" {
		if dir, err = fillCache("mnist", mnistFiles[:], s.mirrors); err != nil {
			return Dataset{}, fmt.Errorf("cannot download MNIST: %w\nif you have its four files, pass their folder to data.MNIST", err)
		}
	}
	if d.Train, err = readMNIST(dir, mnistFiles[0].name, mnistFiles[1].name); err != nil {
		return Dataset{}, err
	}
	if d.Test, err = readMNIST(dir, mnistFiles[2].name, mnistFiles[3].name); err != nil {
		d.Train.X.Release()
		d.Train.Y.Release()
		return Dataset{}, err
	}
	return d, nil
}

func readMNIST(dir, images, labels string) (Set, error) {
	x, err := loadIDX(dir, images)
	if err != nil {
		return Set{}, err
	}
	defer x.Release()
	y, err := loadIDX(dir, labels)
	if err != nil {
		return Set{}, err
	}
	defer y.Release()
	if x.Rank() != 3 || y.Rank() != 1 || x.Dim(0) != y.Dim(0) || x.DType() != tensor.Uint8 || y.DType().IsFloat() {
		return Set{}, fmt.Errorf("%s: %s holds %v %v and %s holds %v %v, which are not images of bytes and their labels",
			dir, images, x.DType(), x.Shape(), labels, y.DType(), y.Shape())
	}
	return Set{
		tensor.Scoped(func() *tensor.Tensor { return x.Unsqueeze(1).Div(255) }),
		tensor.Scoped(func() *tensor.Tensor { return y.As(tensor.Int64).Clone() }),
	}, nil
}

// loadIDX finds a file under the names that browsers, Kaggle and torchvision leave.
func loadIDX(dir, name string) (*tensor.Tensor, error) {
	unpacked := strings.TrimSuffix(name, ".gz")
	for _, folder := range []string{"", "raw", "MNIST/raw"} {
		for _, file := range []string{name, unpacked, strings.Replace(unpacked, "-idx", ".idx", 1)} {
			path := filepath.Join(dir, folder, file)
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				return Load(path)
			}
		}
	}
	return nil, fmt.Errorf(`%s: %w; data.MNIST("") downloads the files`, filepath.Join(dir, name), os.ErrNotExist)
}

// fillCache downloads the files that the cache lacks or has damaged, and returns their folder.
func fillCache(name string, files []download, mirrors []string) (string, error) {
	dir := os.Getenv("GRADBOOK_CACHE")
	if dir == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w; set GRADBOOK_CACHE to a folder", err)
		}
		dir = filepath.Join(user, "gradbook")
	}
	dir = filepath.Join(dir, name)
	var wanted []download
	total, done := 0, 0
	for _, f := range files {
		if !f.isIn(dir) {
			wanted, total = append(wanted, f), total+f.size
		}
	}
	if wanted == nil {
		return dir, nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", fmt.Errorf("%w; set GRADBOOK_CACHE to another folder", err)
	}
	bar := live.StartBar(name, total, true)
	defer bar.End()
	for _, f := range wanted {
		var failures []error
		for _, mirror := range mirrors {
			address := strings.TrimSuffix(mirror, "/") + "/" + f.name
			err := f.fetch(address, dir, func(n int) { bar.Set(done + n) })
			if task.Current().Poll(); err == nil {
				break
			}
			failures = append(failures, fmt.Errorf("%s: %w", address, err))
		}
		if len(failures) == len(mirrors) {
			return "", errors.Join(failures...)
		}
		done += f.size
	}
	return dir, nil
}

func (d download) isIn(dir string) bool {
	f, err := os.Open(filepath.Join(dir, d.name))
	if err != nil {
		return false
	}
	defer f.Close()
	return d.copy(io.Discard, f, func(int) {}) == nil
}

// fetch puts the file in dir only if it arrives whole. An interrupt cancels it.
func (d download) fetch(address, dir string, progress func(int)) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	if job := live.Job(); job != nil {
		go func() {
			select {
			case <-job.Done():
				cancel(job.Cause())
			case <-ctx.Done():
			}
		}()
	}
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the server sent nothing for %v", patience)) })
	defer silence.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	// Otherwise a server that calls a .gz file gzip-encoded would have it unpacked on the way.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Unwrap(err) // the *url.Error would repeat the address
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	return atomicfile.Write(filepath.Join(dir, d.name), func(w io.Writer) error {
		return d.copy(w, response.Body, func(n int) {
			silence.Reset(patience)
			progress(n)
		})
	})
}

// copy copies the file, and fails unless it has the right size and checksum.
func (d download) copy(w io.Writer, r io.Reader, progress func(int)) error {
	sum, n := sha256.New(), 0
	for {
		got, err := io.CopyN(io.MultiWriter(w, sum), r, 16<<10)
		if n += int(got); n > d.size {
			return fmt.Errorf("the file is longer than the expected %d bytes", d.size)
		}
		progress(n)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		}
		if err != nil {
			return err
		}
	}
	if n < d.size {
		return fmt.Errorf("the file is cut short: %d of %d bytes came", n, d.size)
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != d.sha256 {
		return fmt.Errorf("the SHA-256 checksum is %s, not %s", got, d.sha256)
	}
	return nil
}
