// Package source holds what all sources share: their names, their schedule and what they report.
package source

import (
	"context"
	"slices"
	"strings"
	"time"

	"stormwatch/model/observe"
)

// Sink takes observations from any number of goroutines, and is the clock that they are timed by.
type Sink interface {
	Now() time.Time
	Observe(observe.Observation)
}

// Source is anything that observations are read from.
type Source interface {
	// Run reads until ctx ends. A failed read is an observation, never an error.
	Run(ctx context.Context, sink Sink)
	// Inspect reads once.
	Inspect(context.Context) []Inspection
}

// Summary joins distinct warnings.
func Summary(warnings []string) string {
	slices.Sort(warnings)
	return strings.Join(slices.DeleteFunc(slices.Compact(warnings), func(w string) bool { return w == "" }), "; ")
}
