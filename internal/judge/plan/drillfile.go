package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/judge/plan/incident"
	"stormwatch/internal/policy"
	"stormwatch/model"
)

// The rows that are not remedies.
const (
	RowToday  = 0
	RowWhatIf = -1
)

// DrillFile returns the drill that plays a row of the answer, or [RowToday] or [RowWhatIf].
func (a *Answer) DrillFile(row int) (string, error) {
	q, o, what := a.question, a.Today, "today's settings"
	switch {
	case row > len(a.Remedies):
		return "", fmt.Errorf("the plan has %s: use today, or the number of a row", model.CountOf(len(a.Remedies), "remedy row"))
	case row == RowWhatIf && a.WhatIf == nil:
		return "", errors.New("the plan has no what-if: that needs an incident whose replay matches, and a flag that changes it")
	case row == RowWhatIf:
		o, what = a.WhatIf.Outcome, "your change"
	case row == RowToday && a.Replay != nil:
		q = a.Replay.question
	case row > 0:
		r := a.Remedies[row-1]
		q, o, what = q.with(r.Set), r.Outcome, "the remedy "+strings.TrimSuffix(r.Name, ":")
	}
	return q.drillFile(o, what), nil
}

func (q *Question) drillFile(o Outcome, what string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "# Run it with: stormwatch drill FILE --simulate --seed %d\nname: plan-%s\ndescription: %s\n",
		o.seed, q.Event, yamlText(fmt.Sprintf("A %s with %s.", q.Event, what)))
	b.WriteString("server:\n")
	for _, s := range q.serverSettings() {
		fmt.Fprintf(&b, "  %s\n", Settings{s})
	}
	b.WriteString("fleet:\n")
	for i, size := range q.sizes() {
		if size > 0 {
			q.Cohorts[i].write(&b, size)
		}
	}
	back := q.Clients
	if q.hasVisitors() {
		back -= int((1 - incident.MostAreBack) * q.displaced())
	}
	limit := cmp.Or(q.Within, (o.length*3/2).Round(time.Second)+5*time.Second)
	fmt.Fprintf(&b, "steps:\n  - %s\n  - publish: {}\n  - wait_until: {streams_at_least: %d, timeout: %s}\n", q.steps(), back, limit)
	fmt.Fprintf(&b, "expect:\n  converged_within: %s\n  clients_gone_at_most: 0\n", limit+q.Drain+q.Down)
	return b.String()
}

// write adds the cohort to a drill's fleet. A key that was set twice is written once.
func (c *Cohort) write(b *strings.Builder, clients int) {
	fmt.Fprintf(b, "  - name: %s\n    clients: %d\n    profile: %s\n", yamlText(c.Name), clients, yamlText(c.ProfileName))
	if c.Visit > 0 {
		fmt.Fprintf(b, "    visit: %s\n", c.Visit)
	}
	for i, s := range c.Overrides {
		if !slices.ContainsFunc(c.Overrides[i+1:], func(later Setting) bool { return input.Key(later.Key) == input.Key(s.Key) }) {
			fmt.Fprintf(b, "    %s\n", Settings{s})
		}
	}
}

func (q *Question) serverSettings() (list Settings) {
	add := func(given bool, key string, value any) {
		if given {
			list = append(list, ofServer(key, fmt.Sprint(value)))
		}
	}
	add(true, "instances", q.Instances)
	add(q.Event == ZoneLoss, "zones", q.Zones)
	add(q.Limits.AcceptRate > 0, "accept_rate", strconv.FormatFloat(q.Limits.AcceptRate, 'f', -1, 64))
	add(q.Limits.AcceptBurst > 0, "accept_burst", q.Limits.AcceptBurst)
	add(q.Limits.HandshakeTime > 0, "handshake_time", q.Limits.HandshakeTime)
	add(q.Limits.MaxStreams > 0, "max_streams", q.Limits.MaxStreams)
	add(q.Limits.RefusalTime > 0, "refusal_time", q.Limits.RefusalTime)
	warmup := q.Limits.Warmup
	add(warmup.Streams > 0, "warmup_streams", warmup.Streams)
	add(warmup.Streams > 0, "warmup_hold", warmup.Hold)
	add(warmup.Streams > 0, "warmup_rate", strconv.FormatFloat(warmup.Rate, 'f', -1, 64))
	add(q.WhileDown != policy.DownRefuses, "while_down", q.WhileDown)
	add(q.Pacing.ShedWith != policy.ShedStatus, "shed_with", q.Pacing.ShedWith)
	add(true, "retry_after", spanText(q.Pacing.RetryAfter))
	add(q.Pacing.RetryHint.Max > 0, "retry_hint", spanText(q.Pacing.RetryHint))
	add(q.NetworkDelay.Max > 0, "network_delay", spanText(q.NetworkDelay))
	return list
}

// steps writes what [Question.play] does.
func (q *Question) steps() string {
	switch q.Event {
	case ZoneLoss:
		return "remove_instance: {zone: a}"
	case Drop:
		return fmt.Sprintf("drop: {fraction: %s}", q.Dropped)
	case Deploy:
		return fmt.Sprintf("restart: {drain: %s, down: %s}", q.Drain, q.Down)
	}
	return fmt.Sprintf("restart: {batch: %d, down: %s}", q.Instances, q.Down)
}
