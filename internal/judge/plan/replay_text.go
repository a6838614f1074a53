package plan

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// explain says in words what the replay rests on. given are the flags that filled in what was not seen.
func (r *Replay) explain(given Settings) {
	in, q := r.incident, &r.question
	measured := func(format string, args ...any) { r.Measured = append(r.Measured, fmt.Sprintf(format, args...)) }
	assumed := func(format string, args ...any) { r.Assumed = append(r.Assumed, fmt.Sprintf(format, args...)) }
	has := func(keys ...string) bool {
		return slices.ContainsFunc(given, func(s Setting) bool { return slices.Contains(keys, s.Key) })
	}
	r.Assumed = []string{}

	system := model.CountOf(in.Clients, "client")
	if in.Instances > 0 {
		system += " on " + model.CountOf(in.Instances, "instance")
	} else if !has("instances") {
		assumed("1 instance, as no server was read (--instances)")
	}
	if in.Visit > 0 {
		measured("%s; a visit lasts %s on average", system, toSeconds(in.Visit))
	} else {
		measured("%s; almost none leave", system)
	}
	if q.Event == ZoneLoss {
		measured("%s stopped, and did not come back", model.CountOf(in.Removed, "instance"))
	}
	if down := r.describeDown(); down != "" {
		measured("%s", down)
	}
	if q.Down > 0 && in.WhileDown == nil && !has("while_down") {
		assumed("%s while the instances were down (--while-down)", describeAnswer(q.WhileDown))
	}
	switch {
	case q.Limits.AcceptRate > 0:
		burst := ""
		if q.Limits.AcceptBurst > 0 {
			burst = ", and up to " + model.Count(q.Limits.AcceptBurst) + " at once"
		}
		measured("each instance accepted %s a second%s (fitted)", streamsText(q.Limits.AcceptRate), burst)
	case q.Limits.HandshakeTime > 0 && !has("handshake_time"):
		measured("attempts queued, and each took %s of an instance (fitted)", q.Limits.HandshakeTime)
	case q.unlimited():
		assumed("no limit on admissions: none showed, at up to %s", model.PerSecond(in.FastestAdmission()))
	}
	if warmup := q.Limits.Warmup; warmup.Streams > 0 {
		measured("each instance's cap was %s for %s, and then rose by %s a second to %s",
			model.Count(warmup.Streams), warmup.Hold, number(warmup.Rate), model.Count(q.Limits.MaxStreams))
	} else if q.Limits.MaxStreams > 0 {
		measured("each instance's cap was %s", model.Count(q.Limits.MaxStreams))
	}
	if in.Pacing.RetryHint.Max > 0 {
		measured("each stream began with a retry: of %s", spanText(in.Pacing.RetryHint))
	}
	if in.Pacing.RetryAfter.Max > 0 {
		measured("shed clients were asked to wait %s", spanText(in.Pacing.RetryAfter))
	} else if !has("retry_after") && (q.Limits.AcceptRate > 0 || q.Limits.MaxStreams > 0) {
		assumed("a shed has a Retry-After of %s", spanText(q.Pacing.RetryAfter))
	}
	if maybe := in.Course.MaybeStranded; maybe > 0 {
		assumed("no client gave up. Up to %s may have: metrics cannot tell them from visitors who left", model.Count(maybe))
	}
	r.explainClients(slices.ContainsFunc(given, func(s Setting) bool { return s.OfClients }))
	if given = slices.DeleteFunc(given, func(s Setting) bool { return s.OfClients }); len(given) > 0 {
		assumed("as your flags say: {%s}", given)
	}
}

func streamsText(rate float64) string {
	if rate == 1 {
		return "1 stream"
	}
	return number(rate) + " streams"
}

func (r *Replay) describeDown() string {
	in, down := r.incident, r.question.Down
	text := "the instances were down for " + toSeconds(down).String()
	switch {
	case down == 0:
		return ""
	case down > in.Down && in.Down > 0:
		text = fmt.Sprintf("the instances were back after %s, but next to no client got in until %s (fitted)", toSeconds(in.Down), toSeconds(down))
	case down != in.Down:
		text += " (fitted)"
	}
	if in.WhileDown != nil {
		text += "; meanwhile " + describeAnswer(*in.WhileDown)
	}
	return text
}

func describeAnswer(answer policy.WhileDown) string {
	switch answer {
	case policy.DownRefuses:
		return "connections were refused"
	case policy.DownHangs:
		return "attempts got no answer"
	case policy.DownRetries:
		return "attempts got a 200 with retry:"
	}
	return "attempts got a " + answer.String()
}

func (r *Replay) explainClients(described bool) {
	in, q := r.incident, &r.question
	if in.PolicySource == "" {
		if len(in.Cohorts) > 1 {
			var groups []string
			for _, c := range in.Cohorts {
				groups = append(groups, fmt.Sprintf("%s (%s)", c.Name, model.Count(int(math.Round(c.Share*float64(in.Clients))))))
			}
			r.Measured = append(r.Measured, "the cohorts are "+strings.Join(groups, ", "))
		}
		if described {
			r.Assumed = append(r.Assumed, "as your flags say: "+q.describeClients())
		} else {
			r.Assumed = append(r.Assumed, "the clients retry as the profile "+policy.DefaultProfile+" does (--profile, --cohort or --access-log)")
		}
		return
	}
	for i, size := range q.sizes() {
		c := in.Cohorts[i]
		if len(c.Habits) > 0 {
			r.Measured = append(r.Measured, fmt.Sprintf("%s (%s, from %s): %s", c.Name, model.CountOf(size, "client"), in.PolicySource, strings.Join(c.Habits, "; ")))
		}
		if len(c.Assumed) > 0 {
			r.Assumed = append(r.Assumed, c.Name+": "+strings.Join(c.Assumed, "; "))
		}
	}
}

// writeReplay writes what was fitted, and how near its simulation comes to the incident.
func (a *Answer) writeReplay(b *strings.Builder, chart Chart) {
	r, in := a.Replay, a.Replay.incident
	lost := "all " + model.CountOf(in.Clients, "stream")
	if in.Lost < in.Clients {
		lost = model.Count(in.Lost) + " of " + model.CountOf(in.Clients, "stream")
	}
	fmt.Fprintf(b, "INCIDENT  storm %d of %d, at %s UTC: %s ended\n\n", in.Number, in.Storms, in.Onset.Format(time.DateTime), lost)
	writeList(b, "measured", r.Measured)
	writeList(b, "assumed", r.Assumed)
	a.writeNotLearned(b)
	a.writeComparison(b)

	const points = 300
	length := min(max(in.Course.Settled, min(a.Today.length, 2*in.Course.Settled))*11/10+in.Every, in.Course.Length)
	seen, simulated := make([]float64, points), make([]float64, points)
	for i := range seen {
		at := length * time.Duration(i) / points
		seen[i], simulated[i] = in.Open(at), a.Today.streamsAt(at)
	}
	fmt.Fprintf(b, "\n%s\n", chart(Series{Title: "open streams: the bars were observed, and the dots are simulated", Values: seen, Over: simulated, Length: length, Dips: true}))
	if !r.Matches {
		writeList(b, "replay", []string{
			"DOES NOT MATCH in " + strings.Join(r.Differences, ", ") + ". So no remedy is ranked, and no change is judged.", r.howToMatch(),
		})
		return
	}
	matches := []string{"matches the incident. All that follows is simulated."}
	if compare(in, a.Today).settled > nearInTime {
		matches = append(matches, "Its time differs only by when the last few clients got in, which is chance.")
	}
	writeList(b, "replay", matches)
	if a.WhatIf != nil {
		writeList(b, "what if", a.describeWhatIf())
	}
}

func (r *Replay) howToMatch() string {
	if in := r.incident; in.PolicySource == "" {
		text := "Nothing showed how the clients retry. Add the proxy's log with --access-log, or describe them with --profile or --cohort, " +
			"and the proxy with --while-down."
		if gaveUp := in.Course.Stranded; gaveUp > 0 && gaveUp < in.Clients && r.outcome.Stranded == 0 {
			text += fmt.Sprintf(" Those that gave up need a cohort of their own, as in --cohort name=stays,clients=%d --cohort name=stops,clients=%d,max_attempts=1",
				in.Clients-gaveUp, gaveUp)
		}
		return text
	}
	return "The model has one loss of streams, and settings that stay the same until the end. A second failure, a rolling restart " +
		"or a change by hand is beyond it. --print today gives the fitted drill, for you to edit."
}

func (a *Answer) describeWhatIf() []string {
	w, today := a.WhatIf, &a.Today
	verdict := "NO, this would not have prevented it"
	switch {
	case w.Prevented:
		verdict = "YES, this would have prevented it"
	case w.improvesOn(*today), 4*w.Stranded < 3*today.Stranded, w.Stranded <= today.Stranded && w.settled() < 0.75*today.settled():
		verdict = "NO, but it would have helped"
	}
	return []string{"{" + w.Set.String() + "}", verdict + ".", "without it: " + today.inShort(), "with it: " + w.inShort(), w.describeCost()}
}

func (a *Answer) writeComparison(b *strings.Builder) {
	const row = "%-26s %12s %12s %8s\n"
	in, seen, today := a.Replay.incident, a.Observed, &a.Today
	write := func(name, observed, simulated string, want, got float64) {
		off := ""
		if want > 0 && got >= 0 {
			off = strings.Replace(fmt.Sprintf("%+.0f%%", 100*(got/want-1)), "-0%", "+0%", 1)
		}
		b.WriteString(strings.TrimRight(fmt.Sprintf(row, name, observed, simulated, off), " \n") + "\n")
	}
	count := func(name string, observed *int64, simulated int64) {
		if observed != nil {
			write(name, model.Count(*observed), model.Count(simulated), float64(*observed), float64(simulated))
		}
	}
	fmt.Fprintf(b, "\n"+row, "", "OBSERVED", "SIMULATED", "OFF BY")
	count("clients that gave up", new(int64(seen.Stranded)), int64(today.Stranded))
	name := map[[2]bool]string{
		{false, false}: "all are back after", {false, true}: "the others are back after",
		{true, false}: "95% are back after", {true, true}: "95% of the others after",
	}[[2]bool{in.Visit > 0, seen.Stranded > 0}]
	observed, simulated, want, got := ">"+toSeconds(in.Course.Length).String(), today.brief(), -1.0, -1.0
	if seen.Settled != nil {
		observed, want = seen.Settled.String(), float64(*seen.Settled)
	}
	if today.Settled != nil {
		simulated, got = today.Settled.String(), today.settled()
	}
	if seen.Stranded < in.Lost {
		write(name, observed, simulated, want, got)
	}
	if seen.OnlyAtServers {
		count("attempts at the servers", seen.Attempts, comparableAttempts(in, *today))
	} else if count("attempts", seen.Attempts, today.Attempts); !in.Course.CoarsePeak {
		count("most attempts in a second", seen.PeakArrivals, today.PeakArrivals)
	}
	if in.Every > in.Course.Settled/10 {
		fmt.Fprintf(b, "The readings were %s apart, so the observed time may be late by that much.\n", observe.ToMillis(in.Every))
	}
}
