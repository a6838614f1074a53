package source

import "strings"

// Inspection is what one read of a source, or of one instance behind it, found.
type Inspection struct {
	Source string
	// Kind says what answered, such as a preset's name.
	Kind string
	// Error says why it could not be read.
	Error string
	// Unusable is set when it answered, and lacks what it is read for.
	Unusable bool
	// LacksStreams is set when no count of open streams was found, so that a search for one may help.
	LacksStreams bool
	// CountsRequests is set when every request in progress is taken for a stream, so that a search may do better.
	CountsRequests bool
	Figures        []Figure
	Notes          []string
	// Suggestions are series that look like a figure that is missing.
	Suggestions []Figure
}

// Figure is one thing that is looked for.
type Figure struct {
	// Name is the flag that sets it, where there is one.
	Name string
	// Value is empty when it was not found.
	Value string
	// From is the selector, or whatever else the value came from.
	From string
}

// Behind puts the source's name before those of the instances behind it.
func Behind(source string, inspections []Inspection) []Inspection {
	for i := range inspections {
		inspections[i].Source = strings.TrimSuffix(source+" > "+inspections[i].Source, " > ")
	}
	return inspections
}
