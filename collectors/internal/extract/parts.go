package extract

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"stormwatch/collectors/internal/series"
	"stormwatch/model/observe"
)

const (
	// maxValues bounds the values of one label. The rest share otherValue.
	maxValues  = 200
	otherValue = "(other)"
	// forgetValueAfter frees the place of a value that is no longer seen, such as a pod's name.
	forgetValueAfter = time.Hour
)

// groups breaks figures down by the labels of --by. All instances share it, so that a value is either
// named by all of them or by none.
type groups struct {
	by []string

	mu sync.Mutex
	// named has, for each label, when each of its values was last seen.
	named map[string]map[string]time.Time
}

// parts shares out an instance's figures. A series without a label takes the instance's, or else "".
func (g *groups) parts(instance series.Labels, open openStreams, accepted, shed []series.Sample, at time.Time) (all []observe.Part) {
	for _, label := range g.by {
		valueOf := func(s series.Sample) string { return cmp.Or(s.Labels.Get(label), instance.Get(label)) }
		shares := sharesBy(open.shares, valueOf, instance.Get(label))
		for _, s := range slices.Concat(accepted, shed) {
			shares[valueOf(s)] += 0
		}
		if len(shares) == 0 {
			shares[instance.Get(label)] = 0
		}
		names := g.name(label, shares, at)
		parts, held := map[string]*observe.Part{}, map[string]float64{}
		for value, share := range shares {
			name := names[value]
			parts[name], held[name] = &observe.Part{Label: label, Value: name}, held[name]+share
		}
		of := func(s series.Sample) *observe.Part { return parts[names[valueOf(s)]] }
		shareCounter(accepted, parts, of, func(p *observe.Part) *observe.Counters { return &p.Accepted })
		shareCounter(shed, parts, of, func(p *observe.Part) *observe.Counters { return &p.Shed })
		all = append(all, withStreams(parts, held, open.live)...)
	}
	return all
}

// sharesBy sums samples by value. A negative sum is a label that only the subtracted series have, which
// says nothing of the open streams.
func sharesBy(samples []series.Sample, valueOf func(series.Sample) string, otherwise string) map[string]float64 {
	shares := map[string]float64{}
	for _, s := range samples {
		shares[valueOf(s)] += s.Value
	}
	for value, share := range shares {
		if share <= -readSkew {
			return map[string]float64{otherwise: max(0, sum(samples))}
		}
		shares[value] = max(0, share)
	}
	return shares
}

// shareCounter gives each series to its part. A part without one has counted nothing, unless no series has the label.
func shareCounter(samples []series.Sample, parts map[string]*observe.Part, of func(series.Sample) *observe.Part, field func(*observe.Part) *observe.Counters) {
	labelled := slices.ContainsFunc(samples, func(s series.Sample) bool { return of(s).Value != "" })
	for _, part := range parts {
		if samples != nil && (labelled || part.Value == "" || len(parts) == 1) {
			*field(part) = observe.Counters{}
		}
	}
	for _, s := range samples {
		(*field(of(s)))[s.Series()] = s.Value
	}
}

// withStreams returns the parts in order, with whole numbers of streams that sum to live.
func withStreams(parts map[string]*observe.Part, held map[string]float64, live *int64) (sorted []observe.Part) {
	values := slices.Sorted(maps.Keys(parts))
	var total, running float64
	for _, value := range values {
		total += held[value]
	}
	var given int64
	for _, value := range values {
		part := *parts[value]
		if running += held[value]; live != nil {
			upTo := int64(math.Round(running / cmp.Or(total, 1) * float64(*live)))
			part.Active, given = new(upTo-given), upTo
		}
		sorted = append(sorted, part)
	}
	return sorted
}

// name returns what each value is called: itself while there is room, which the largest get first.
func (g *groups) name(label string, shares map[string]float64, at time.Time) map[string]string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.named == nil {
		g.named = map[string]map[string]time.Time{}
	}
	if g.named[label] == nil {
		g.named[label] = map[string]time.Time{}
	}
	named, names := g.named[label], make(map[string]string, len(shares))
	maps.DeleteFunc(named, func(_ string, seen time.Time) bool { return at.Sub(seen) > forgetValueAfter })
	for _, value := range slices.SortedFunc(maps.Keys(shares), func(a, b string) int { return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(a, b)) }) {
		names[value] = otherValue
		if _, found := named[value]; found || len(named) < maxValues || value == "" {
			names[value], named[value] = value, at
		}
	}
	return names
}

// ClientLabels returns a client's values for the labels of --by, or nil without that flag.
func (e *Extractor) ClientLabels(own, instance series.Labels) map[string]string {
	if len(e.groups.by) == 0 {
		return nil
	}
	values := make(map[string]string, len(e.groups.by))
	for _, label := range e.groups.by {
		values[label] = cmp.Or(own.Get(label), instance.Get(label))
	}
	return values
}

// By returns the labels of --by.
func (e *Extractor) By() []string { return e.groups.by }
