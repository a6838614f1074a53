package plan

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"stormwatch/internal/traffic/simulator"
)

// search returns the best remedy of a kind, or nil if the kind does not apply. estimate is today's quick run.
func (k remedyKind) search(ctx context.Context, q Question, today, estimate Outcome) *Remedy {
	if k.grows != "" && q.Within > 0 && !q.meets(today) {
		if r := q.leastCapacity(ctx, k.name, k.grows, nil); r != nil {
			return r
		}
	}
	clients := searchClients
	if k.fewAttempts {
		clients = searchRequests * 3 / 4
	}
	var best *Remedy
	for _, set := range k.candidates(&q, today) {
		changed := q.with(set)
		if len(set) == 0 || changed.Limits.Validate() != nil {
			continue
		}
		if o := changed.estimate(ctx, clients); best == nil || q.compare(o, best.Outcome) < 0 {
			best = q.remedy(k.name, set, o)
		}
	}
	switch {
	case best == nil:
	case best.changesNothingIn(estimate):
		best.Outcome = today
	default:
		changed := q.with(best.Set)
		best.Outcome = changed.confirm(ctx, best.Outcome, remedyRequests)
	}
	return best
}

// changesNothingIn reports whether a remedy's run went exactly as today's did, to the last attempt. A cap that is never
// reached is like that, and needs no run in full. Among few clients, or where any gave up, it could be chance.
func (r *Remedy) changesNothingIn(today Outcome) bool {
	return r.SimulatedClients >= smallSystem && r.Stranded == 0 && r.Attempts == today.Attempts && slices.Equal(r.streams, today.streams) &&
		slices.Equal(r.arrivals, today.arrivals)
}

// compare puts first what meets the limit, then what costs less, and then what leaves fewer out.
func (q *Question) compare(a, b Outcome) int {
	if q.meets(a) != q.meets(b) {
		return cmp.Compare(a.time(), b.time())
	}
	return cmp.Or(cmp.Compare(a.cost(), b.cost()), cmp.Compare(a.Stranded+a.Retrying, b.Stranded+b.Retrying), cmp.Compare(a.settled(), b.settled()))
}

func (q *Question) remedy(name string, set Settings, o Outcome) *Remedy {
	r := &Remedy{Name: name, Set: set, Outcome: o}
	r.NeedsClientRelease = slices.ContainsFunc(set, func(s Setting) bool { return s.OfClients })
	switch changed := q.with(set); {
	case r.NeedsClientRelease:
		r.effort = clientRelease
	case changed.capacity() > q.capacity():
		r.effort = moreCapacity
	}
	return r
}

// mostGrowth bounds the capacity that is worth proposing, as a multiple of today's.
const mostGrowth = 16

// leastCapacity finds the least value of accept_rate or instances that meets the limit, on top of other
// settings. It returns nil if none does.
func (q *Question) leastCapacity(ctx context.Context, name, key string, others Settings) *Remedy {
	if q.unlimited() {
		return nil
	}
	low, most := q.Instances, min(mostGrowth*q.Instances, simulator.MaxInstances)
	if key == "accept_rate" {
		low, most = int(q.pace()), int(min(mostGrowth*q.pace(), q.handshakeRate(0.95)))
	}
	set := func(value int) Settings { return append(slices.Clip(others), ofServer(key, strconv.Itoa(value))) }
	fallsShort := func(value int) bool {
		changed := q.with(set(value))
		return changed.floor() > q.Within || !q.meets(changed.estimate(ctx, searchClients))
	}
	high := min(max(2*low, 1), most)
	for ; high > low && fallsShort(high); high = min(2*high, most) {
		low = high
	}
	if high <= low {
		return nil
	}
	_, value := bisect(low, high, fallsShort)
	// The last of many clients comes a little later than the last of few.
	for _, margin := range []float64{1.02, 1.1, 1.3} {
		settings := set(min(int(float64(value)*margin+0.5), most))
		changed := q.with(settings)
		if o := changed.confirm(ctx, changed.estimate(ctx, searchClients), remedyRequests); q.meets(o) {
			return q.remedy(name, settings, o)
		}
	}
	return nil
}

// leastChange picks the remedy that meets the limit with the least effort, and then the least capacity. If
// none does alone, it adds capacity to the most promising.
func (q *Question) leastChange(ctx context.Context, found []*Remedy) *Remedy {
	found = slices.Clone(found)
	slices.SortStableFunc(found, func(a, b *Remedy) int {
		x, y := q.with(a.Set), q.with(b.Set)
		return cmp.Or(cmp.Compare(a.effort, b.effort), cmp.Compare(x.capacity(), y.capacity()), q.compare(a.Outcome, b.Outcome))
	})
	if i := slices.IndexFunc(found, func(r *Remedy) bool { return q.meets(r.Outcome) }); i >= 0 {
		return found[i]
	}
	if q.Event == Deploy { // its drains alone may outlast the limit
		drain := max(q.Within/2/time.Duration(q.Instances)-q.Down, 0).Truncate(100 * time.Millisecond)
		if r := q.leastCapacity(ctx, "drain + rate", "accept_rate", Settings{ofServer("drain", drain.String())}); r != nil {
			return r
		}
	}
	for _, effort := range []effort{serverSetting, clientRelease} {
		if i := slices.IndexFunc(found, func(r *Remedy) bool { return r.effort == effort && r.Recovers }); i >= 0 {
			if r := q.leastCapacity(ctx, found[i].Name+" + instances", "instances", found[i].Set); r != nil {
				return r
			}
		}
	}
	return nil
}
