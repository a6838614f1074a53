package diagnose

import (
	"slices"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func capExceeded(f *facts) ruling {
	o := f.evidence.Overrun
	if o == nil {
		return ruling{}
	}
	return raise("cap-exceeded", "%s held %s, over its cap of %s", o.Instance, model.CountOf(o.Active, "stream"), model.Count(o.Cap))
}

func capTooLow(f *facts) ruling {
	const fullFor, sheddingFor observe.Millis = 12_000, 60_000
	e := f.evidence
	if f.Streams.Cap == nil {
		if e.Shedding < sheddingFor || !f.shedsMany() || f.recoveredWithin(sheddingFor) || f.Streams.Active == nil || (f.State != view.StateSteady && f.State != view.StateStuck) {
			return ruling{}
		}
		return raise("cap-too-low", "shedding has gone on for %s", e.Shedding).
			unproven("the cap is not known", "Set --max-streams to the cap of one instance.")
	}
	// A cap that is warming up is low on purpose.
	warming := e.CapLowered && (f.State == view.StateStorm || f.State == view.StateRecovering)
	if e.Full < fullFor || warming {
		return ruling{}
	}
	r := raise("cap-too-low", "streams have stood at the cap of %s for %s", model.Count(*f.Streams.Cap), e.Full)
	switch outside := f.Clients.Polling + f.Clients.Waiting; {
	case outside >= notable(f.Clients.Total):
		r.finding.Evidence += ", with " + clients(outside) + " waiting or polling"
	case e.ShedWhileFull >= 10 && e.Shedding > 0:
		r.finding.Evidence += ", and " + model.Count(e.ShedWhileFull) + " arrivals were shed"
	default:
		return ruling{}
	}
	return r
}

// shedsMany reports whether refusals are more than a stray few among the arrivals.
func (f *facts) shedsMany() bool {
	return f.Shed.PerSecond != nil && *f.Shed.PerSecond >= 1 && (f.Accepted.PerSecond == nil || *f.Shed.PerSecond*100 >= *f.Accepted.PerSecond)
}

func (f *facts) recoveredWithin(span observe.Millis) bool {
	return f.Storm != nil && f.Storm.Recovered != nil && f.since(f.Storm.Onset)-*f.Storm.Recovered < span
}

func healthCheckShed(f *facts) ruling {
	health := f.evidence.HealthWhileFull
	if health.Refused < 2 {
		return ruling{}
	}
	return raise("health-check-shed", "%s of %s were refused while the server was full", model.Count(health.Refused), model.CountOf(health.Checks, "health check"))
}

// scaleFlap judges the latest instance that joined just after a storm and then left with streams.
func scaleFlap(f *facts) ruling {
	onsetBetween := func(from, to time.Time) bool {
		return slices.ContainsFunc(f.evidence.Onsets, func(onset time.Time) bool { return onset.After(from) && !onset.After(to) })
	}
	for _, d := range slices.Backward(f.evidence.Departures) {
		life := d.Left.Sub(d.Joined)
		if d.Replaced || d.Streams == 0 || life > time.Hour || !onsetBetween(d.Joined.Add(-10*time.Minute), d.Joined) {
			continue
		}
		// Discovery can drop an instance before its streams end, or well after.
		if !onsetBetween(d.Left.Add(-min(life/2, time.Minute)), d.Left.Add(30*time.Second)) {
			break
		}
		return raise("scale-flap", "%s joined after a storm, took %s, and started another storm when it left %s later",
			d.Instance, model.CountOf(d.Streams, "stream"), observe.ToMillis(life))
	}
	return ruling{}
}

func imbalance(f *facts) ruling {
	if f.Storm == nil || f.Storm.Recovered == nil || f.Deploy != nil {
		return ruling{}
	}
	var total, n int64
	var oldest observe.Millis
	var emptiest, busiest *view.Instance
	for i := range f.Instances {
		in := &f.Instances[i]
		if in.Layer != f.Streams.Layer || in.Active == nil {
			continue
		}
		calmFor := f.since(f.Storm.Onset) - *f.Storm.Recovered
		if in.Age > calmFor+2000 || (in.Uptime != nil && *in.Uptime+60_000 < calmFor) {
			return ruling{} // it was last read in mid-storm, or is empty for having started long after it
		}
		total, n, oldest = total+*in.Active, n+1, max(oldest, in.Age)
		if emptiest == nil || *in.Active < *emptiest.Active {
			emptiest = in
		}
		if busiest == nil || *in.Active > *busiest.Active {
			busiest = in
		}
	}
	if n < 2 || total < 20*n || *emptiest.Active*n*4 >= total || *busiest.Active*n*10 < total*14 {
		return ruling{}
	}
	if f.fellSince(oldest) {
		return ruling{} // the emptiest may only be the first to be read after a loss
	}
	return raise("imbalance", "%s holds %s and %s holds %s, where an even share is %s",
		busiest.Name, model.CountOf(*busiest.Active, "stream"), emptiest.Name, model.Count(*emptiest.Active), model.Count(total/n))
}

// fellSince reports whether a tenth of the streams have gone since some time ago.
func (f *facts) fellSince(ago observe.Millis) bool {
	for _, p := range slices.Backward(f.History) {
		if f.since(p.To) > ago {
			return f.Streams.Active != nil && float64(*f.Streams.Active) < 0.9*p.ActiveLow
		}
	}
	return false
}
