package data

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/data/internal/csvfile"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// An Option changes how a function of this package works. Passing one to a function
// that it does not apply to panics.
type Option struct {
	name  string
	apply func(*settings)
}

type settings struct {
	inOrder, dropLast bool
	generator         *tensor.Generator
	workers           int
	rank, ranks       int // of Shard; ranks is 0 without it
	mirrors           []string
	csv               csvfile.Options
}

// settle applies the options, which must be among those named.
func settle(op string, opts []Option, allowed ...string) settings {
	var s settings
	for _, o := range opts {
		if !slices.Contains(allowed, o.name) {
			misuse(op, "the option %s() does not apply; it takes %s", o.name, strings.Join(allowed, ", "))
		}
		o.apply(&s)
	}
	return s
}

// random is asked at each epoch, since the default differs between goroutines.
func (s settings) random() *tensor.Generator { return cmp.Or(s.generator, tensor.DefaultGenerator()) }

func fail(op string, kind error, format string, args ...any) { engine.Fail(op, kind, format, args...) }

func misuse(op, format string, args ...any) { fail(op, tensor.ErrArgument, format, args...) }

// InOrder keeps batches and splits from shuffling. The test set is then the last rows.
func InOrder() Option { return Option{"InOrder", func(s *settings) { s.inOrder = true }} }

// DropLast leaves out a last batch that is smaller than the others.
func DropLast() Option { return Option{"DropLast", func(s *settings) { s.dropLast = true }} }

// Generator makes batches and splits shuffle with g, and leave the default generator alone.
func Generator(g *tensor.Generator) Option {
	if g == nil {
		misuse("Generator", "the generator is nil; make one with tensor.NewGenerator")
	}
	return Option{"Generator", func(s *settings) { s.generator = g }}
}

// Workers gives the number of goroutines of a [Loader]. It is otherwise the number of CPUs, up
// to 8. More help where loading waits for a disk or a network, and 1 suits a function that
// must not run beside itself.
func Workers(n int) Option {
	if n < 1 || n > 1024 {
		misuse("Workers", "there must be from 1 to 1024, not %d", n)
	}
	return Option{"Workers", func(s *settings) { s.workers = n }}
}

// Mirror makes [MNIST] download from the folder at the given http or https address,
// and from nowhere else. The checksums still apply.
func Mirror(address string) Option {
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" {
		misuse("Mirror", "%q is not an http or https address", address)
	}
	return Option{"Mirror", func(s *settings) { s.mirrors = append(s.mirrors, address) }}
}

// Separator tells [ReadCSV] what stands between fields. A space means any run of spaces and tabs.
func Separator(r rune) Option {
	if r != '\t' && (r < ' ' || r > '~' || r == '"') {
		misuse("Separator", "%q cannot separate fields; it takes a tab or an ASCII character other than a quote", r)
	}
	return Option{"Separator", func(s *settings) { s.csv.Separator = byte(r) }}
}

// Decimal tells [ReadCSV] the decimal mark, '.' or ','. The other may then stand between thousands.
func Decimal(mark rune) Option {
	if mark != '.' && mark != ',' {
		misuse("Decimal", "the mark must be '.' or ',', not %q", mark)
	}
	return Option{"Decimal", func(s *settings) { s.csv.Decimal = byte(mark) }}
}

// Header tells [ReadCSV] that the table's first row names the columns, even if it holds numbers.
func Header() Option { return Option{"Header", func(s *settings) { s.csv.Header = csvfile.Header }} }

// NoHeader tells [ReadCSV] that the table's first row is data. The columns are named "0", "1" and so on.
func NoHeader() Option {
	return Option{"NoHeader", func(s *settings) { s.csv.Header = csvfile.NoHeader }}
}

// SkipLines makes [ReadCSV] leave out the lines from first to last, both included, and
// counted from 1 as in an editor and in error messages. It may be given several times.
func SkipLines(first, last int) Option {
	if first < 1 || last < first {
		misuse("SkipLines", "there are no lines from %d to %d; the first line is 1", first, last)
	}
	return Option{"SkipLines", func(s *settings) { s.csv.Skip = append(s.csv.Skip, [2]int{first, last}) }}
}

// Missing gives [ReadCSV] further texts that stand for a missing value, such as "?" or
// "-999". An empty cell, NA, N/A, NaN, null, None, #N/A, <NA> and \N always do.
func Missing(texts ...string) Option {
	texts = slices.Clone(texts)
	return Option{"Missing", func(s *settings) { s.csv.Missing = append(s.csv.Missing, texts...) }}
}

// KeepEmptyRows makes [ReadCSV] read an empty row of the table as a row of missing values.
// Otherwise it is left out, with a note. Blank lines after the last row are no rows.
func KeepEmptyRows() Option {
	return Option{"KeepEmptyRows", func(s *settings) { s.csv.KeepEmpty = true }}
}

// Encoding tells [ReadCSV] the character set, by its name on the web, such as
// "windows-1251", "shift_jis" or "gbk". UTF-8, UTF-16 and Windows-1252 need no option.
func Encoding(name string) Option {
	return Option{"Encoding", func(s *settings) { s.csv.Encoding = name }}
}
