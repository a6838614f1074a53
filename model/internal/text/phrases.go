package text

import "strings"

// Phrases are the parts of a reason, the most pressing first.
type Phrases []string

// Count adds a phrase such as "3 clients gone", unless there are none.
func (p *Phrases) Count(n int, noun, state string) {
	if n > 0 {
		*p = append(*p, CountOf(n, noun)+" "+state)
	}
}

// If adds a phrase that holds.
func (p *Phrases) If(holds bool, phrase string) {
	if holds {
		*p = append(*p, phrase)
	}
}

// String joins them.
func (p Phrases) String() string { return strings.Join(p, ", ") }
