package suggest

import (
	"context"
	"time"

	"stormwatch/collectors/internal/source"
)

// Result is what a search of one source found.
type Result struct {
	Candidates []Candidate
	// Step is the time between the values of a candidate's history.
	Step time.Duration
	// Versions are series that look like a server's version.
	Versions []source.Figure
	// Notes say what the search cost, and what it left out.
	Notes []string
	// Latest, if set, reads each candidate's total again, for a source that has no past to show.
	Latest func(context.Context) []float64
}

// Versions suggests series for --server-version.
func (s Survey) Versions() []source.Figure {
	return Figures(frameOf(s.Series), s.Types, []string{"server-version"})
}
