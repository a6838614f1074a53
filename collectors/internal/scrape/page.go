package scrape

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/series"
)

const (
	// MaxLineBytes bounds a line that is read.
	MaxLineBytes = 64 << 10
	// MaxSeries and maxWantedBytes bound what is kept of a page. Other families' lines cost nothing.
	MaxSeries      = 200_000
	maxWantedBytes = 32 << 20
)

var (
	// ErrTooManySeries is a page of which too much is wanted.
	ErrTooManySeries = fetch.LimitError("more than 200,000 series or 32 MiB match: narrow the selectors")
	errNotMetrics    = errors.New("the answer has no metrics in it: check the port and the path")
)

// Wanted says which lines of a page to keep: those of its families that could match one of their terms.
type Wanted struct {
	Families map[string][]series.Term
	// Others keeps every other family too.
	Others bool
}

// Want keeps what s could pick.
func Want(s series.Selector) Wanted {
	w := Wanted{Families: map[string][]series.Term{}}
	for _, t := range s {
		w.Families[t.Family] = append(w.Families[t.Family], t)
	}
	return w
}

// Page is the wanted part of a metrics or status page.
type Page struct {
	Frame series.Frame
	// Types has what each family is declared to be, when every family is wanted.
	Types map[string]string
	// broken has the number of an unreadable line for each family that has one. Such a family is left out.
	broken map[string]int
	ending ending
}

var lineReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, MaxLineBytes) }}

// ReadPage reads Prometheus or OpenMetrics text, "name: value" text, or JSON.
func ReadPage(body io.Reader, w Wanted) (Page, error) {
	lines := lineReaders.Get().(*bufio.Reader)
	lines.Reset(body)
	defer func() {
		lines.Reset(nil)
		lineReaders.Put(lines)
	}()
	start, err := pageStart(lines)
	switch {
	case err != nil:
		return Page{}, err
	case bytes.HasPrefix(start, []byte("<")):
		return Page{}, fetch.ErrWebPage
	case bytes.HasPrefix(start, []byte("{")), bytes.HasPrefix(start, []byte("[")):
		return readJSONPage(lines, w)
	}
	s := lineFilter{Wanted: w, kept: map[string]*familyLines{}, Page: Page{Frame: series.Frame{}, Types: map[string]string{}, broken: map[string]int{}}}
	if err := s.scan(lines); err != nil {
		return Page{}, err
	}
	if !s.plausible && len(s.broken) == 0 && len(start) > 0 {
		return Page{}, errNotMetrics
	}
	s.parse()
	return s.Page, nil
}

// pageStart drops a byte order mark, and returns the first few bytes that are not blank.
func pageStart(lines *bufio.Reader) ([]byte, error) {
	const bom = "\ufeff"
	start, err := lines.Peek(256)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.HasPrefix(start, []byte(bom)) {
		start = start[len(bom):]
		_, _ = lines.Discard(len(bom)) // it is in the buffer
	}
	return bytes.TrimSpace(start), nil
}
