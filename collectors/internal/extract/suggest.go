package extract

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
)

const suggestionsPerFigure = 3

// The words that metric names use for each thing.
var (
	streamWords  = words(`streams?|streaming|sse|ws|websockets?|subscribers?|eventsource`)
	peerWords    = words(`conns?|connections?|connected|clients?|sessions?|sockets?|listeners?|in_?flight`)
	openWords    = words(`active|open|current|connected|in_?flight|live`)
	acceptWords  = words(`accepted|accepts?|opened|connects?|established|made|new|started`)
	refuseWords  = words(`shed|rejected|rejections?|refused|denied|throttled|limited|overloaded|overflow`)
	counterWords = regexp.MustCompile(`(^total_|_total$|_count$)`)
	versionWords = words(`version|revision|generation|offset|sequence|epoch`)
	// otherWords are about something else: sizes, times, limits, endings, and the runtime or its database.
	otherWords = words(`bytes|seconds|ms|bucket|sum|created|max|limit|closed|errors?|failed|messages?|events?|sent|go|process|promhttp|python|jvm|nodejs|build|db|sql|pool|redis|prometheus|conntrack`)

	// LikelyName is the loosest form of all that, for Prometheus to narrow the search with.
	LikelyName = regexp.MustCompile(`.*(stream|sse|socket|subscriber|conn|client|round|shed|reject|refus|throttl|requests_total|responses_total|version|revision).*`)
)

func words(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`(^|[_.:])(` + alternatives + `)($|[_.:])`)
}

// likeness scores how much a family's name sounds like a figure. Zero is not at all.
func likeness(figure, name string) int {
	points := func(pattern *regexp.Regexp, n int) int {
		if pattern.MatchString(strings.ToLower(name)) {
			return n
		}
		return 0
	}
	subject := points(streamWords, 3) + points(peerWords, 1)
	refusal, arrival := points(refuseWords, 4), points(acceptWords, 2)+points(counterWords, 1)
	switch {
	case figure == string(signalShed) && refusal > 0:
		return refusal + subject
	case points(otherWords, 1)+refusal > 0:
	case figure == string(signalActive) && subject > 0 && (arrival == 0 || points(openWords, 1) > 0):
		return subject + points(openWords, 2)
	case figure == string(signalAccepted) && subject > 0 && arrival > 0 && points(openWords, 1) == 0:
		return subject + arrival
	case strings.HasSuffix(figure, "-version"):
		return points(versionWords, 1)
	}
	return 0
}

// refusalsOf returns the term for the refusals in a family that counts requests by status.
func refusalsOf(family string, samples []series.Sample) (series.Term, bool) {
	if counterWords.MatchString(family) && len(samples) > 0 {
		for _, name := range []string{"code", "status", "status_code", "http_code"} {
			if len(samples[0].Labels.Get(name)) == len("503") {
				return series.Term{Family: family, Matchers: series.Matchers{series.OneOf(name, []string{"429", "503"})}}, true
			}
		}
	}
	return series.Term{}, false
}

// Suggest returns the likeliest series in f for each of the figures.
func Suggest(f series.Frame, figures []string) (suggestions []source.Figure) {
	type candidate struct {
		series.Term
		score int
	}
	for _, figure := range figures {
		var candidates []candidate
		for _, family := range slices.Sorted(maps.Keys(f)) {
			if score := likeness(figure, family); score > 0 {
				candidates = append(candidates, candidate{series.Term{Family: family}, score})
			} else if t, counts := refusalsOf(family, f[family]); counts && figure == string(signalShed) && !strings.HasPrefix(family, "prom") {
				candidates = append(candidates, candidate{t, 1})
			}
		}
		slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
		for _, c := range candidates[:min(suggestionsPerFigure, len(candidates))] {
			if total := count(sum(series.Selector{c.Term}.Pick(f))); total != nil {
				suggestions = append(suggestions, source.Figure{Name: figure, Value: CountText(total), From: c.Query(nil)})
			}
		}
	}
	return suggestions
}
