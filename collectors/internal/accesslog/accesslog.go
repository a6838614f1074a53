// Package accesslog reads the access logs of proxies as the pages of one probe.
//
// A parser turns lines into records, whatever their format, and a tracker turns records into pages. A past
// log goes through a timeline, which sorts it. A live one is told in the order of its ends: a proxy writes a
// line when the request ends, so the start of a stream is told late, together with its end.
package accesslog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"stormwatch/collectors/internal/source"
	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/protocol/identity"
	"stormwatch/model/observe"
)

// defaultID is the tap's. Few logs have it, so most clients go by their address.
var defaultID = identity.Source{Part: identity.Header, Name: flagset.HeaderClient}

// Options say which logs to read, and how.
type Options struct {
	// Paths are files, patterns of files, or [StandardInput].
	Paths []string
	// StreamPaths and ClientID are the values of the flags. Without the first, streams are detected.
	StreamPaths []string
	ClientID    string
	// Every is the time between reads of a live log, and Since how far back Backfill reads.
	Every, Since time.Duration
	// LookBack lets Backfill reach further than Since, to before a loss.
	LookBack bool
	// Alone is set when no other source shares the time axis, so that times need not be in UTC.
	Alone bool
	Names *source.Names
}

// Log is the access logs of one system, merged by time. Use it for one of Run, Past and Inspect; Backfill may
// come before Run.
type Log struct {
	Options
	name    string
	inputs  []*input
	parser  *parser
	tracker *tracker
	// live is set once the log is followed.
	live *live
}

// New checks the options, and that the files are there.
func New(o Options) (*Log, error) {
	var paths []streamPath
	for _, text := range o.StreamPaths {
		path, err := parseStreamPath(text)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	var id identity.Source
	if strings.TrimSpace(o.ClientID) != "" {
		if err := id.UnmarshalText([]byte(o.ClientID)); err != nil {
			return nil, fmt.Errorf("--client-id %q: %w", o.ClientID, err)
		}
	}
	inputs, err := findInputs(o.Paths)
	if err != nil {
		return nil, err
	}
	name := inputs[0].name()
	if len(inputs) > 1 {
		name += fmt.Sprintf(" +%d", len(inputs)-1)
	}
	p := newParser(paths, id)
	return &Log{Options: o, name: o.Names.Claim(name), inputs: inputs, parser: p, tracker: newTracker(p)}, nil
}

// about starts a message about one file with its name, where there are several.
func (l *Log) about(in *input, message string) string {
	if len(l.inputs) == 1 {
		return message
	}
	return in.path + ": " + message
}

func (l *Log) observation(page *observe.ProbePage) observe.Observation {
	return observe.Observation{At: timeOf(page.Now), Source: l.name, Probe: page}
}

func (l *Log) contact(at time.Time, c observe.Contact) observe.Observation {
	return source.ScheduleOf(l.Every).Contact(l.name, at, c)
}

// up is the state of a log that can be read. What its format lacks is only advice.
func (l *Log) up(warnings []string, advice ...string) observe.Contact {
	text := strings.Join(slices.Concat(warnings, advice, l.parser.notes()), "; ")
	return observe.Contact{State: observe.ContactUp, Warning: text, Advice: text != "" && len(warnings) == 0}
}
