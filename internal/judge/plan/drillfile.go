package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/model"
)

var plainYAML = regexp.MustCompile(`^\w[\w.%/-]*$`)

func yamlText(text string) string {
	if plainYAML.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// DrillFile returns the drill that plays a row of the answer, where row 0 is today.
func (a *Answer) DrillFile(row int) (string, error) {
	q, o, what := a.question, a.Today, "today's settings"
	if row > len(a.Remedies) {
		return "", fmt.Errorf("the plan has %s: use today, or the number of a row", model.CountOf(len(a.Remedies), "remedy row"))
	}
	if row > 0 {
		r := a.Remedies[row-1]
		q, o, what = q.with(r.Set), r.Outcome, "the remedy "+strings.TrimSuffix(r.Name, ":")
	}
	return q.drillFile(o, what), nil
}

func (q *Question) drillFile(o Outcome, what string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "# Run it with: stormwatch drill FILE --simulate --seed %d\nname: plan-%s\ndescription: %s\n",
		q.Seed, q.Event, yamlText(fmt.Sprintf("A %s with %s.", q.Event, what)))
	b.WriteString("server:\n")
	for _, s := range q.serverSettings() {
		fmt.Fprintf(&b, "  %s\n", Settings{s})
	}
	fmt.Fprintf(&b, "fleet:\n  - name: sdk\n    clients: %d\n    profile: %s\n", q.Clients, yamlText(q.ProfileName))
	for i, s := range q.Overrides {
		if !slices.ContainsFunc(q.Overrides[i+1:], func(later Setting) bool { return input.Key(later.Key) == input.Key(s.Key) }) {
			fmt.Fprintf(&b, "    %s\n", Settings{s})
		}
	}
	limit := cmp.Or(q.Within, (o.length*3/2).Round(time.Second)+5*time.Second)
	fmt.Fprintf(&b, "steps:\n  - %s\n  - publish: {}\n  - wait_until: {streams_at_least: %d, timeout: %s}\n", q.steps(), q.Clients, limit)
	fmt.Fprintf(&b, "expect:\n  converged_within: %s\n  clients_gone_at_most: 0\n", limit+q.Drain+q.Down)
	return b.String()
}

func (q *Question) serverSettings() (list Settings) {
	add := func(given bool, key string, value any) {
		if given {
			list = append(list, ofServer(key, fmt.Sprint(value)))
		}
	}
	span := func(s input.Span) string {
		text, _ := s.MarshalText()
		return string(text)
	}
	add(true, "instances", q.Instances)
	add(q.Event == ZoneLoss, "zones", q.Zones)
	add(q.Limits.AcceptRate > 0, "accept_rate", strconv.FormatFloat(q.Limits.AcceptRate, 'f', -1, 64))
	add(q.Limits.HandshakeTime > 0, "handshake_time", q.Limits.HandshakeTime)
	add(q.Limits.MaxStreams > 0, "max_streams", q.Limits.MaxStreams)
	add(q.Pacing.ShedWith != policy.ShedStatus, "shed_with", q.Pacing.ShedWith)
	add(true, "retry_after", span(q.Pacing.RetryAfter))
	add(q.Pacing.RetryHint.Max > 0, "retry_hint", span(q.Pacing.RetryHint))
	add(q.NetworkDelay.Max > 0, "network_delay", span(q.NetworkDelay))
	return list
}

// steps writes what [Question.play] does.
func (q *Question) steps() string {
	switch q.Event {
	case ZoneLoss:
		return "remove_instance: {zone: a}"
	case Deploy:
		return fmt.Sprintf("restart: {drain: %s, down: %s}", q.Drain, q.Down)
	}
	return fmt.Sprintf("restart: {batch: %d, down: %s}", q.Instances, q.Down)
}
