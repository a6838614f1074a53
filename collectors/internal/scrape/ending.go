package scrape

import (
	"bytes"
	"errors"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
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

// lacks reports whether e lacks what ended an earlier page. The same last line is a whole one.
func (e ending) lacks(earlier ending) bool {
	if len(e.line) == 0 || e.marked() || bytes.Equal(e.line, earlier.line) {
		return false
	}
	return earlier.marked() || (earlier.newline && !e.newline)
}

// unfinished returns the sample on a last line that has no newline, if it was kept.
func (p Page) unfinished() (series.Sample, bool) {
	end := bytes.IndexAny(p.ending.line, "{ \t")
	if p.ending.newline || end < 0 {
		return series.Sample{}, false
	}
	samples := p.Frame[string(p.ending.line[:end])]
	if len(samples) == 0 {
		return series.Sample{}, false
	}
	return samples[len(samples)-1], true
}

// checkWhole fails a page that was cut short, unless every series of the last one was complete before the
// cut. A new process may end its pages in a new way.
func (s *Scraper) checkWhole(p Page) error {
	preset := s.extractor.Own
	if h := s.instances[""]; h != nil && h.Preset != nil {
		preset = h.Preset
	}
	// The start time may itself be the number that was cut, and is then far too early.
	started := extract.StartOf(preset.Started.Pick(p.Frame))
	if p.ending.lacks(s.last.ending) && !started.After(s.started) {
		complete := seriesOf(p.Frame)
		last, kept := p.unfinished()
		delete(complete, last.Series())
		for name := range seriesOf(s.last.Frame) {
			if !complete[name] {
				return errCutShort
			}
		}
		if !kept {
			p.ending = s.last.ending // the next cut may come sooner
		}
	}
	s.last, s.started = p, started
	return nil
}

func seriesOf(f series.Frame) map[string]bool {
	names := map[string]bool{}
	for _, samples := range f {
		for _, each := range samples {
			names[each.Series()] = true
		}
	}
	return names
}
