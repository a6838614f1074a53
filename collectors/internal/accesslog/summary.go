package accesslog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"stormwatch/model"
	"stormwatch/model/observe"
)

// summary counts the requests for streams that a parser has met.
type summary struct {
	attempts, accepted, shed              int
	untimed, coarse, byAddress, agentless int
}

func (p *parser) summary() (s summary) {
	for _, c := range p.classes {
		if !c.isStream() {
			continue
		}
		count := func(n *int, is bool) {
			if is {
				*n += c.records
			}
		}
		s.attempts += c.records
		count(&s.accepted, c.outcome == observe.Accepted)
		count(&s.shed, c.outcome == observe.Shed)
		count(&s.untimed, c.untimed)
		count(&s.coarse, c.coarse)
		count(&s.byAddress, c.byAddress)
		count(&s.agentless, c.agentless)
	}
	return s
}

// format returns the one that most lines have.
func (p *parser) format() *format {
	return slices.MaxFunc(p.order, func(a, b *formatCount) int { return a.lines - b.lines }).format
}

// problem says why the lines so far show no stream, or is nil.
func (p *parser) problem() error {
	switch {
	case p.lines == 0:
		return errors.New("it has no lines")
	case p.unreadable == p.lines:
		return p.unknownFormat("its " + model.CountOf(p.lines, "line"))
	case p.summary().attempts > 0:
		return nil
	}
	problem := "no request matches --stream-path"
	if len(p.paths) == 0 {
		problem = "no request looks like a stream: name their path with --stream-path"
	}
	if busiest := p.endpoints.busiest(func(*endpoint) bool { return true }); busiest != "" {
		problem += " (the busiest are " + busiest + ")"
	}
	return errors.New(problem)
}

func (p *parser) unknownFormat(lines string) error {
	if len(p.lacking) > 0 {
		return fmt.Errorf("none of %s can be read: the JSON has no field for %s", lines, strings.Join(p.lacking, ", nor for "))
	}
	return fmt.Errorf("none of %s is in the default format of %s", lines, formatNames)
}

// notes says what could not be read, what the format does not give, and what to add to it.
func (p *parser) notes() (notes []string) {
	s, f := p.summary(), p.format()
	note := func(applies bool, remedy, format string, args ...any) {
		if applies {
			notes = append(notes, strings.TrimSuffix(fmt.Sprintf(format, args...)+": "+remedy, ": "))
		}
	}
	note(p.unreadable > 0, "", "%s of %s could not be read", model.Count(p.unreadable), model.CountOf(p.lines, "line"))
	if s.attempts == 0 {
		return notes
	}
	note(s.untimed > 0, f.forStart, "arrivals lack %s with no start time", model.CountOf(s.untimed, "stream"))
	note(s.byAddress > 0, "", "%s is missing from %s of %s, which go by address", p.id, model.Count(s.byAddress), model.CountOf(s.attempts, "attempt"))
	note(s.coarse > 0 && s.untimed == 0, f.forMillis, "times in whole seconds are too coarse to judge jitter")
	note(p.zone.guessed, "set TZ to the proxy's zone", "the log's times name no zone, and %s", p.zone.guess())
	note(s.agentless == s.attempts, f.forAgent, "no user agents, so no cohorts")
	if len(p.paths) == 0 {
		notes = append(notes, "streams are taken to be "+p.endpoints.busiest((*endpoint).servesStreams))
	}
	return notes
}
