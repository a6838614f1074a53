package streams

import (
	"math"
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// No more queries than this are drawn.
const maxBeside = 16

// Beside keeps the queries that are drawn on the storm's time axis.
type Beside struct{ queries []*query }

type query struct {
	view.Beside
	read  timeline.Instant
	every observe.Millis
	// point holds the extremes since the last tick.
	point view.Point
}

// Take adds a value.
func (b *Beside) Take(at timeline.Instant, given *observe.Beside) {
	name := text.Plain(given.Name)
	i := slices.IndexFunc(b.queries, func(q *query) bool { return q.Name == name })
	if i < 0 {
		if i = len(b.queries); i == maxBeside {
			return
		}
		b.queries = append(b.queries, &query{Beside: view.Beside{Name: name}, point: view.EmptyPoint(at.Time(), at.Time())})
	}
	q := b.queries[i]
	q.Value, q.Error, q.read, q.every = given.Value, text.Plain(given.Error), at, given.Every
	q.extend()
}

func (q *query) extend() {
	if q.Value == nil {
		return
	}
	if math.IsNaN(q.point.ActiveLow) {
		q.point.ActiveLow, q.point.ActiveHigh = *q.Value, *q.Value
	}
	q.point.ActiveLow, q.point.ActiveHigh = min(q.point.ActiveLow, *q.Value), max(q.point.ActiveHigh, *q.Value)
}

// Close ends the stretch since the previous tick, and returns each query with its history.
func (b *Beside) Close(previous, now timeline.Instant) (described []view.Beside) {
	for _, q := range b.queries {
		if age := now.Since(q.read); q.Value != nil && age > 3*max(q.every, Window) {
			q.Value, q.Error = nil, "no recent value"
		}
		if now > previous {
			q.extend()
			q.point.From, q.point.To = previous.Time(), now.Time()
			q.History, q.point = q.History.With(q.point), view.EmptyPoint(now.Time(), now.Time())
		}
		described = append(described, view.Beside{Name: q.Name, Value: q.Value, Error: q.Error, History: slices.Clip(q.History)})
	}
	return described
}
