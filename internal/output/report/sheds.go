package report

import (
	"cmp"
	"slices"
	"time"

	"stormwatch/model/view"
)

// A storm is noticed within this long of its onset.
const shedMemory = time.Hour

// shedTotals holds each layer's recent count of sheds, so that a storm can be counted from an onset that
// lies before the snapshot which announced it.
type shedTotals []shedTotal

type shedTotal struct {
	at     time.Time
	layers []view.Flow
	// statuses are an access log's.
	statuses []view.StatusCount
}

func statusesOf(s *view.Snapshot) []view.StatusCount {
	if s.Logged == nil {
		return nil
	}
	return s.Logged.Refusals
}

func (t *shedTotals) add(s *view.Snapshot) {
	same := func(a, b view.Flow) bool { return a.Layer == b.Layer && *a.Total == *b.Total }
	if n := len(*t); n > 0 && slices.EqualFunc((*t)[n-1].layers, s.ShedByLayer, same) && slices.Equal((*t)[n-1].statuses, statusesOf(s)) {
		return
	}
	for len(*t) > 1 && s.Time.Sub((*t)[1].at) > shedMemory {
		*t = (*t)[1:]
	}
	*t = append(*t, shedTotal{s.Time, s.ShedByLayer, statusesOf(s)})
}

// at returns the counts as they stood at a time. Before the first snapshot, nothing had been counted.
func (t shedTotals) at(when time.Time) shedTotal {
	for _, total := range slices.Backward(t) {
		if !total.at.After(when) {
			return total
		}
	}
	return shedTotal{}
}

// layerSheds is what one layer shed in a storm.
type layerSheds struct {
	layer   string
	n       int64
	partial bool
}

func shedsSince(before, now []view.Flow) (sheds []layerSheds) {
	for _, flow := range now {
		n := *flow.Total
		if i := slices.IndexFunc(before, func(f view.Flow) bool { return f.Layer == flow.Layer }); i >= 0 {
			n -= *before[i].Total
		}
		sheds = append(sheds, layerSheds{flow.Layer, max(0, n), flow.Partial})
	}
	return sheds
}

// statusesSince returns the commonest first.
func statusesSince(before, now []view.StatusCount) (since []view.StatusCount) {
	for _, total := range now {
		if i := slices.IndexFunc(before, func(c view.StatusCount) bool { return c.Status == total.Status }); i >= 0 {
			total.Count -= before[i].Count
		}
		if total.Count > 0 {
			since = append(since, total)
		}
	}
	slices.SortStableFunc(since, func(a, b view.StatusCount) int { return cmp.Compare(b.Count, a.Count) })
	return since
}

func (s *storm) shedAt(layer string) (layerSheds, bool) {
	if i := slices.IndexFunc(s.sheds, func(l layerSheds) bool { return l.layer == layer }); i >= 0 {
		return s.sheds[i], true
	}
	return layerSheds{}, false
}

// shedLayer is the layer that shed the most. Layers see the same refusals, so their counts are never added.
func (s *storm) shedLayer() string { return sharedShedLayer(s, s) }

// sharedShedLayer is the layer that shed the most among those that both storms were counted at, or empty.
func sharedShedLayer(a, b *storm) (layer string) {
	most := int64(-1)
	for _, ours := range a.sheds {
		if theirs, shared := b.shedAt(ours.layer); shared && ours.n+theirs.n > most {
			layer, most = ours.layer, ours.n+theirs.n
		}
	}
	return layer
}

func (s *storm) mostShed() int64 {
	most, _ := s.shedAt(s.shedLayer())
	return most.n
}
