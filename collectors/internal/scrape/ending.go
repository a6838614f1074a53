package scrape

import (
	"bytes"
	"errors"

	"stormwatch/collectors/internal/extract"
)

var errCutShort = errors.New("the page ends in mid-line or without its # EOF, unlike the earlier ones: it was cut short")

// ending is how a page of text ends. An answer without a length that is cut short looks whole to HTTP, and
// only a comparison with earlier pages shows it.
type ending struct {
	// line is the last that is not blank.
	line    []byte
	newline bool
}

func (e *ending) take(line []byte, newline bool) {
	e.line, e.newline = append(e.line[:0], line...), newline
}

func (e ending) marked() bool { return string(e.line) == "# EOF" }

// cutSince reports whether e lacks what ended an earlier page. The same last line is a whole one.
func (e ending) cutSince(whole ending) bool {
	if len(e.line) == 0 || e.marked() || bytes.Equal(e.line, whole.line) {
		return false
	}
	return whole.marked() || (whole.newline && !e.newline)
}

// checkWhole fails a page that was cut short. A new process may end its pages in a new way.
func (s *Scraper) checkWhole(p Page) error {
	preset := s.extractor.Own
	if h := s.instances[""]; h != nil && h.Preset != nil {
		preset = h.Preset
	}
	started := extract.StartOf(preset.Started.Pick(p.Frame))
	// The start time may itself be the number that was cut, and is then far too early.
	if p.ending.cutSince(s.whole) && !started.After(s.started) {
		return errCutShort
	}
	s.whole, s.started = p.ending, started
	return nil
}
