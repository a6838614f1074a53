package fleet

import "stormwatch/model/observe"

// report puts the client's state in the journal, with the events that led to it.
func (c *client) report(transport observe.Transport, events ...observe.ClientEvent) {
	f := c.fleet
	if c.original != nil {
		c.transport = transport
		c.original.report(c.original.transport, events...)
		return
	}
	if transport != c.transport || len(events) > 0 {
		f.metrics.count(c.cohort.Name, c.transport, transport, events)
		f.counts.note(c.transport, transport, c.lastError, events)
	}
	c.transport = transport
	f.journal.Update(&c.entry, c.state(), events...)
	if !c.pastRamp && len(events) > 0 && (events[0].Kind != observe.EventLogin || events[0].Outcome != observe.Accepted) {
		if c.pastRamp = true; f.unanswered.Add(-1) == 0 {
			f.journal.SetState(observe.ProbeState{})
		}
	}
}

func (c *client) state() observe.ClientReport {
	f := c.fleet
	report := observe.ClientReport{
		ID: c.id, Cohort: c.cohort.Name, Transport: c.transport, Protocol: f.protocolName,
		Version: c.version, Hash: c.hash(), Attempts: c.attempts, LastError: c.lastError,
	}
	if c.flags != nil {
		report.VersionIs = observe.VersionShared
	} else if c.version != "" {
		report.VersionIs = f.versionIs
	}
	var s *stream
	if c.call != nil {
		s, _ = c.call.handler.(*stream)
	}
	switch {
	case s != nil && s.live:
		if d := c.call.body.decompressor; d != nil {
			report.Encoding = d.name
		}
		if !s.heard {
			report.SilentSince = f.offset(s.opened)
		}
		if c.duplicate.stream() != nil {
			report.Streams = 2
		}
	case s != nil && s.attempt != nil:
		report.PendingSince, report.Subscribing = s.attempt.At, s.opened != 0 && f.config.Protocol != nil
	case c.transport != observe.Gone && c.retry.Due != 0:
		report.NextRetry = f.offset(c.retry.Due)
	}
	return report
}
