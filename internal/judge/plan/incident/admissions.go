package incident

import (
	"slices"
	"time"
)

// measureDown takes the instances' own start times. Where they did not restart, as in an outage or behind a proxy,
// they were down until they admitted someone, if attempts were refused before that.
func (in *Incident) measureDown(backs []float64) {
	if !in.Total() {
		return
	}
	admits := in.firstAdmission()
	switch {
	case len(backs) > 0 && in.stopped:
		in.Down = duration(min(median(backs), max(admits, slices.Min(backs))))
	case in.refused.at(admits) > 0 || !in.countsRefused:
		in.Down = duration(admits)
	}
	in.Down = max(in.Down, 0).Round(100 * time.Millisecond)
}

// firstAdmission is when streams began to open again. A stream that the cut itself missed does not count.
func (in *Incident) firstAdmission() float64 {
	const settling = 1.0
	at := in.accepted.reaches(in.accepted.at(settling)+1, settling)
	if in.accepted.at(settling) > float64(in.Lost)/50+1 {
		return 0
	}
	const several = 3
	seen := in.open.count(in.events, 1, isAccepted)
	if exactly := seen.reaches(seen.at(settling)+several, settling) - seen.step; seen.rise(settling, in.end) >= several && exactly < at+in.every {
		return exactly
	}
	return at
}

// Downs lists the times for which the clients may have been refused or queued. The first is Down. A proxy can go on
// refusing long after its servers are back, and a reading can come long after they are.
func (in *Incident) Downs() []time.Duration {
	downs := []time.Duration{in.Down}
	if !in.Total() {
		return downs
	}
	admitted := in.accepted.at(in.over)
	for _, at := range []float64{
		0, in.firstAdmission(), in.firstAdmission() - in.every, in.refused.reaches(0.995*in.refused.at(in.over), 0),
		in.accepted.reaches(0.05*admitted, 0), in.accepted.reaches(0.1*admitted, 0),
	} {
		if d := duration(at).Round(100 * time.Millisecond); d >= 0 && d <= time.Hour && !slices.Contains(downs, d) && in.keptOutUntil(at) {
			downs = append(downs, d)
		}
	}
	return downs
}

// keptOutUntil reports whether the clients may have had next to no way in until a time.
func (in *Incident) keptOutUntil(at float64) bool {
	up := in.Down.Seconds()
	if at <= up { // the instances may have been back well before a reading showed it, but not while clients were refused
		return in.WhileDown == nil && (!in.stopped || at >= up-in.every)
	}
	// Whatever sees every attempt would have seen them refused.
	if seesAll := in.countsRefused && !in.atServers; seesAll && in.refused.at(at)-in.timedOut.rise(up, at) <= 5*in.accepted.at(at) {
		return false
	}
	later := max((in.over-at)/2, in.every)
	return in.accepted.rise(up, at)/(at-up) < in.accepted.rise(at, at+later)/later/2
}

// measureQueue finds whether attempts waited at the instances. Those that a proxy left hanging before that do not count.
func (in *Incident) measureQueue() {
	up := in.Down.Seconds()
	in.Queued = max(slices.Max(in.pending.between(up, in.end)), in.timedOut.rise(up, in.end)) > float64(in.Lost)/10
}

// ShedAfter reports whether a limit shed attempts after a time. A few refusals that only a proxy saw may be its own,
// from before it noticed that the servers were back.
func (in *Incident) ShedAfter(down time.Duration) bool {
	return in.manyShedAfter(down) || (in.readServers && in.shed.rise(down.Seconds()+in.every, in.over+in.every) >= 1)
}

func (in *Incident) manyShedAfter(down time.Duration) bool {
	from := down.Seconds() + in.open.step
	return in.refused.rise(from, in.over)-in.timedOut.rise(from, in.over) > float64(in.Lost)/20
}

// AdmissionRate is the streams that all instances admitted in a second, from the end of a time down and for as long as
// clients were waiting. It is 0 if attempts were counted, and none was refused or queued.
func (in *Incident) AdmissionRate(down time.Duration) float64 {
	const most = 0.9 // near the end, too few are waiting to keep the instances busy
	from := down.Seconds()
	to := in.accepted.reaches(in.accepted.at(from)+most*in.accepted.rise(from, in.over), from)
	switch {
	case in.manyShedAfter(down):
		to = in.refused.reaches(in.refused.at(from)+most*in.refused.rise(from, in.over), from)
	case in.ShedAfter(down): // the limit was only touched
		return in.FastestAdmission()
	case in.countsRefused && !in.Queued:
		return 0
	}
	to = max(to, from+1, from+in.every)
	return max(in.accepted.rise(from, to), 0) / (to - from)
}

// FastestAdmission is the most streams that were admitted in a second, as far as the readings show.
func (in *Incident) FastestAdmission() float64 {
	return in.accepted.fastest(max(in.every, 1), 0, in.over)
}
