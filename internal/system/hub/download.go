package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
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

	"github.com/gofrs/flock"

	"github.com/gradbook/gradbook/internal/show/live"
	"github.com/gradbook/gradbook/internal/task"
)

// fetch puts a file into the snapshot, or marks it as absent.
func (r *Repo) fetch(name string) error {
	c, err := newClient()
	if err != nil {
		return err
	}
	ctx := context.Background()
	if current := task.Current(); current != nil && current.Job != nil {
		ctx = current.Job.Context()
		defer current.Poll()
	}
	f, err := c.describe(ctx, r.id, cmp.Or(r.commit, r.revision), name)
	if errors.Is(err, errAbsent) && isCommit(f.commit) && r.pin(f.commit) == nil {
		_ = write(r.mark(name), "") // it only saves asking again
	}
	if err != nil {
		return err
	}
	if err := r.pin(f.commit); err != nil {
		return err
	}
	if !matches(`^\w[\w-]{0,127}$`, f.etag) {
		return errors.New("the server gives no checksum for it")
	}

	blob, link := filepath.Join(r.folder, "blobs", f.etag), filepath.Join(r.folder, "snapshots", r.commit, name)
	lock := flock.New(filepath.Join(filepath.Dir(r.folder), ".locks", filepath.Base(r.folder), f.etag+".lock"), flock.SetPermissions(0o664))
	for _, p := range [...]string{blob, link, lock.Path()} {
		if err := os.MkdirAll(filepath.Dir(p), 0o777); err != nil {
			return err
		}
	}
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if r.Cached(name) != "" { // another process was faster
		return nil
	}
	if _, err := os.Stat(blob); err != nil {
		if err := c.download(ctx, f, name, blob); err != nil {
			return err
		}
	}
	_ = os.Remove(link) // one whose blob was deleted
	if target, _ := filepath.Rel(filepath.Dir(link), blob); os.Symlink(target, link) != nil {
		return os.Rename(blob, link) // as on Windows, where links need a privilege
	}
	return nil
}

// download goes on from what an earlier one left, and tries again for as long as it gets further.
func (c *client) download(ctx context.Context, f remote, label, blob string) error {
	part, err := os.OpenFile(blob+".incomplete", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer part.Close()
	p := &progress{file: part, bar: live.StartBar(label, int(max(f.size, 0)), true), limit: f.size}
	defer p.bar.End()
	if p.done, err = part.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	for resumed, best := p.done > 0, p.done; ; {
		if err := c.copyRest(ctx, f, p); err != nil {
			if p.done <= best || ctx.Err() != nil {
				return fmt.Errorf("%w (the next try goes on from byte %d)", err, p.done)
			}
			best = p.done
			continue
		}
		if err = verify(part, p.done, f); err == nil {
			break
		}
		if failure := p.restart(); failure != nil || !resumed {
			return cmp.Or(failure, err)
		}
		resumed, best = false, 0 // the part from before may have been the bad one
	}
	if err := errors.Join(part.Sync(), part.Close()); err != nil {
		return err
	}
	return os.Rename(part.Name(), blob)
}

func (c *client) copyRest(ctx context.Context, f remote, p *progress) error {
	if p.bar.Set(int(p.done)); f.size >= 0 && p.done >= f.size {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p.watchdog = time.AfterFunc(patience, func() { cancel(errors.New("the server stopped sending")) })
	defer p.watchdog.Stop()
	response, err := c.do(ctx, http.MethodGet, f.address, p.done, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return nil // all is there, or the checksum will tell
	case response.StatusCode == http.StatusOK: // the server knows no ranges
		err = p.restart()
	case !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", p.done)):
		err = cmp.Or(c.refusal(response), errors.New("the server sent another part than was asked for"))
	}
	if err == nil {
		_, err = io.Copy(p, response.Body)
	}
	if err == nil && p.done < f.size {
		return io.ErrUnexpectedEOF
	}
	return err
}

// A progress writes to the incomplete file.
type progress struct {
	file        *os.File
	bar         *live.Bar
	watchdog    *time.Timer
	done, limit int64
}

func (p *progress) Write(b []byte) (int, error) {
	if p.limit >= 0 && p.done+int64(len(b)) > p.limit {
		return 0, fmt.Errorf("the server sends more than the %d bytes that it announced", p.limit)
	}
	n, err := p.file.WriteAt(b, p.done)
	p.done += int64(n)
	p.bar.Set(int(p.done))
	p.watchdog.Reset(patience)
	return n, err
}

func (p *progress) restart() error {
	p.done = 0
	return p.file.Truncate(0)
}

// verify checks a file against its ETag, which is SHA-256 for a large file, and git's SHA-1 for
// a small one. A mirror that gives neither is held only to the size.
func verify(file *os.File, size int64, f remote) error {
	if f.size >= 0 && size != f.size {
		return fmt.Errorf("it has %d bytes, and should have %d", size, f.size)
	}
	sum := sha256.New()
	if isCommit(f.etag) {
		sum = sha1.New()
		fmt.Fprintf(sum, "blob %d\x00", size)
	} else if !matches(`^[0-9a-f]{64}$`, f.etag) {
		return nil
	}
	for at := int64(0); at < size; at += 8 << 20 {
		task.Current().Poll()
		if _, err := io.Copy(sum, io.NewSectionReader(file, at, 8<<20)); err != nil {
			return err
		}
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != f.etag {
		return fmt.Errorf("its checksum is %s, and should be %s", got, f.etag)
	}
	return nil
}
