package atomicfile

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
)

// A partial file is named by the prefix, 12 random letters and its machine. Its writer
// holds a lock on it, which the system drops when the writer dies.
const partialPrefix = ".partial-"

var partialName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\.partial-[A-Z2-7]{12}(-[0-9a-f]{8})?$`) })

var hostSuffix = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("-%08x", crc32.ChecksumIEEE([]byte(host)))
})

// idleTime is how long a partial file must lie unchanged to count as an orphan where no
// lock tells, as on a shared disk whose locks stay on the machine that took them.
const idleTime = 10 * time.Minute

// createPartial returns a new file, which stays locked until release is called.
func createPartial(dir string) (f *os.File, path string, release func(), err error) {
	for {
		// os.CreateTemp would ignore the umask, and leave the file private.
		path = filepath.Join(dir, partialPrefix+rand.Text()[:12]+hostSuffix())
		if f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return nil, path, nil, err
		}
		release, state := lock(path)
		if _, err := os.Stat(path); state != taken && !os.IsNotExist(err) {
			return f, path, release, nil
		}
		// Another save took the file for an orphan before it was locked.
		release()
		f.Close()
	}
}

type lockState int

const (
	held  lockState = iota
	taken           // by someone else
	unlockable
)

// nextLook holds, for each folder that takes long to list, when to list it again. Listing
// it at each save would make saving many files quadratic.
var nextLook sync.Map

// removeOrphans does what it can: no failure here is a reason not to save.
func removeOrphans(dir string) {
	start := time.Now()
	if next, ok := nextLook.Load(dir); ok && start.Before(next.(time.Time)) {
		return
	}
	d, err := os.Open(dir)
	if err != nil {
		return
	}
	defer d.Close()
	names, _ := d.Readdirnames(0)
	if len(names) > 500 {
		nextLook.Store(dir, start.Add(50*time.Since(start)))
	}
	for _, name := range names {
		if strings.HasPrefix(name, partialPrefix) && partialName().MatchString(name) {
			removeOrphan(filepath.Join(dir, name))
		}
	}
}

func removeOrphan(path string) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	release, state := lock(path)
	defer release()
	if state == held && strings.HasSuffix(path, hostSuffix()) || state != taken && time.Since(info.ModTime()) > idleTime {
		_ = os.Remove(path)
	}
}
