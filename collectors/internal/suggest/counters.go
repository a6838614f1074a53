package suggest

import (
	"slices"
	"strings"

	"stormwatch/collectors/internal/series"
)

// admissions is the counter of a gauge's accepted streams, and what shows it to be that.
type admissions struct {
	*trace
	balanced, surges bool
}

// admissions finds no counter unless its name or its behaviour ties it to the gauge. A wrong one would show
// storms that are not there, where none only leaves the estimate wider.
func (c *contest) admissions(gauge *trace) (best admissions) {
	most := 0.0
	for _, counter := range c.admitted {
		if !covers(counter, gauge) || (counter.family() == gauge.family() && !gauge.isDifference()) {
			continue
		}
		found := admissions{trace: counter, surges: surgesWith(counter, gauge) && !shadows(counter, gauge)}
		// Among numbers that stand still and could be anything, some will add up by chance.
		counts := counter.rises > 0 || counter.name.saysAccepted() || c.declared[counter.family()] == "counter"
		found.balanced = counts && slices.ContainsFunc(c.counters, func(closed *trace) bool {
			return balances(gauge, counter, closed) && closed.family() != counter.family() && closed.family() != gauge.family()
		})
		named := counter.name.saysAccepted() || counter.name.saysAcceptedBy(gauge.name)
		namedAfterGauge := gauge.name.shared(counter.name) == float64(len(gauge.name))
		score := points(found.balanced, balancePoints) + points(found.surges, surgePoints) +
			points(named, namedPoints) + points(named && namedAfterGauge, namedPoints)
		if score == 0 || (counter.name.has(otherWords) && !found.balanced) {
			continue
		}
		// Of two that fit as well, the smaller leaves out more of what is not an admission.
		if score += counter.name.shared(gauge.name)/4 + 0.1/(1+counter.peak); score > most {
			best, most = found, score
		}
	}
	return best
}

// refusals goes by names and statuses, as nothing in a counter's behaviour shows that it counts refusals.
func (c *contest) refusals(gauge *trace, accepted series.Selector) (best series.Selector) {
	most := 0.0
	for _, counter := range c.counters {
		selector, score := counter.selector, counter.name.shared(gauge.name)
		switch label := statusLabel(counter); {
		case counter.name.saysRefused():
			score += 10 + points(counter.name.namesStreams(), namedPoints)
		case label != "" && (counter.name.saysServed() || counter.name.namesStreams() || (accepted != nil && accepted[0].Family == counter.family())):
			selector, score = series.Selector{{Family: counter.family(), Matchers: series.Matchers{series.OneOf(label, refusalStatuses)}}}, score+1
		default:
			continue
		}
		if score > most && counter.family() != gauge.family() {
			best, most = selector, score
		}
	}
	return best
}

var refusalStatuses = []string{"429", "503"}

// statusLabel returns the label that holds a counter's HTTP status, if it has one.
func statusLabel(t *trace) string { return statusLabelOf(t.series[0].Labels) }

func statusLabelOf(l series.Labels) string {
	for _, label := range []string{"code", "status", "status_code", "http_code", "http_status", "http_response_status_code"} {
		if value := l.Get(label); len(value) == len("503") && strings.Trim(value, "0123456789") == "" {
			return label
		}
	}
	return ""
}

// withStatus narrows a counter of requests to some statuses. It returns any other counter as it is.
func (c *contest) withStatus(t *trace, statuses ...string) *trace {
	label := statusLabel(t)
	if label == "" {
		return t
	}
	return c.trace(series.Selector{{Family: t.family(), Matchers: series.Matchers{series.OneOf(label, statuses)}}})
}

// openOnly narrows a gauge that has a series for each state, such as open and idle, to the open one.
func (c *contest) openOnly(t *trace) *trace {
	for _, s := range t.series {
		for _, label := range []string{"state", "status"} {
			if value := s.Labels.Get(label); slices.Contains(openWords, strings.ToLower(value)) {
				return c.trace(series.Selector{{Family: t.family(), Matchers: series.Matchers{{Label: label, Value: value}}}})
			}
		}
	}
	return t
}

// differences returns opened less closed, for a server that has both counters and no gauge.
func (c *contest) differences() (all []*trace) {
	for _, opened := range c.counters {
		if !opened.name.saysAccepted() {
			continue
		}
		var closed *trace
		for _, each := range c.counters {
			if each.name.saysClosed() && each.name.shared(opened.name) >= float64(len(opened.name)-1) {
				closed = each
			}
		}
		if closed == nil || slices.ContainsFunc(c.gauges, func(gauge *trace) bool { return balances(gauge, opened, closed) }) {
			continue
		}
		if t := c.trace(series.Selector{{Family: opened.family()}, {Family: closed.family(), Minus: true}}); t.whole {
			all = append(all, t)
		}
	}
	return all
}
