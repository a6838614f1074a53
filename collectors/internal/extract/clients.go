package extract

import (
	"cmp"
	"fmt"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/series"
	"stormwatch/model/observe"
)

// MaxClients bounds a census.
const MaxClients = 100_000

// ErrTooManyClients is a census past [MaxClients].
var ErrTooManyClients = fetch.LimitError("more than 100,000 clients match: narrow --client-version or --match")

func (e *Extractor) version(s series.Sample) string {
	if e.versionLabel == "" {
		return s.Version()
	}
	if s.Value == 0 {
		return "" // an info series is set to 0 when it stops being true
	}
	return s.Labels.Get(e.versionLabel)
}

// Census returns the clients in f. One without the label that names clients is called unnamed.
func (e *Extractor) Census(f series.Frame, unnamed string, instance series.Labels) observe.Census {
	var holdings []observe.Holding
	var labels []map[string]string
	for _, s := range e.ClientVersion.Pick(f) {
		if e.versionLabel != "" && s.Value == 0 {
			continue
		}
		h := observe.Holding{
			ID: cmp.Or(s.Labels.Get(e.ClientLabel), unnamed), Cohort: s.Labels.Get("job"),
			Version: e.version(s), Hash: s.Labels.Get(e.hashLabel),
		}
		if h.Version == "" {
			h.Error = "its series has no version"
		} else if e.hashLabel != "" && h.Hash == "" {
			h.Error = "its series has no label " + e.hashLabel + ": see --hash-label"
		}
		holdings, labels = append(holdings, h), append(labels, e.ClientLabels(s.Labels, instance))
	}
	// A client series is one client, even where the label does not tell them apart.
	counts := make(map[string]int, len(holdings))
	for i := range holdings {
		id := holdings[i].ID
		if counts[id]++; counts[id] > 1 && id == unnamed {
			holdings[i].ID = fmt.Sprintf("%s #%d", id, counts[id])
		}
	}
	census := observe.Census{Clients: holdings}
	for i, h := range holdings {
		AddLabels(&census, h.ID, labels[i])
	}
	return census
}

// AddLabels gives a client of a census its labels, if it has any.
func AddLabels(c *observe.Census, id string, labels map[string]string) {
	if len(labels) == 0 {
		return
	}
	if c.Labels == nil {
		c.Labels = map[string]map[string]string{}
	}
	c.Labels[id] = labels
}
