// Package accesslog reads a proxy's access log as the pages of a probe.
//
// A parser turns lines into records, whatever their format, and a tracker turns records into pages. A past
// log goes through a timeline, which sorts it. A live one cannot be sorted: a proxy writes a line when the
// request ends, so the start of a stream is told late, together with its end.
package accesslog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stormwatch/collectors/internal/source"
	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/protocol/identity"
	"stormwatch/model/observe"
)

// StandardInput is the path that stands for it.
const StandardInput = "-"

// defaultID is the tap's. Few logs have it, so most clients go by their address.
var defaultID = identity.Source{Part: identity.Header, Name: flagset.HeaderClient}

// Options say which log to read, and how.
type Options struct {
	Path string
	// StreamPaths and ClientID are the values of the flags. Without the first, streams are detected.
	StreamPaths []string
	ClientID    string
	// Every is the time between reads of a live log, and Since how far back Backfill reads.
	Every, Since time.Duration
	Names        *source.Names
}

// Log is one access log. Use it for one of Run, Past and Inspect; Backfill may come before Run.
type Log struct {
	Options
	name    string
	parser  *parser
	tracker *tracker
	// follower is set once Backfill has read the file up to some point.
	follower *follower
	// pending holds a live log's records until the next page.
	pending []record
}

// New checks the options, and that the file is there.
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
	name := "standard input"
	if o.Path != StandardInput {
		name = filepath.Base(o.Path)
		info, err := os.Stat(o.Path)
		if err == nil && info.IsDir() {
			err = errors.New("it is a folder: name one file, or pipe several in with --access-log -")
		}
		if err != nil {
			return nil, o.wrap(err)
		}
	}
	p := newParser(paths, id)
	return &Log{Options: o, name: o.Names.Claim(name), parser: p, tracker: newTracker(p)}, nil
}

func (o Options) wrap(err error) error {
	return fmt.Errorf("--access-log %s: %w", o.Path, withoutPath(err))
}

func withoutPath(err error) error {
	if pathError, is := errors.AsType[*fs.PathError](err); is {
		return pathError.Err
	}
	return err
}

func (l *Log) observation(page *observe.ProbePage) observe.Observation {
	return observe.Observation{At: timeOf(page.Now), Source: l.name, Probe: page}
}

func (l *Log) contact(at time.Time, c observe.Contact) observe.Observation {
	return source.ScheduleOf(l.Every).Contact(l.name, at, c)
}

// up is the state of a log that can be read. What its format lacks is only advice, and so are a few
// unreadable lines, since a proxy writes its own messages among the requests.
func (l *Log) up(warnings []string) observe.Contact {
	p := l.parser
	text := strings.Join(slices.Concat(warnings, p.notes()), "; ")
	return observe.Contact{State: observe.ContactUp, Warning: text, Advice: text != "" && len(warnings) == 0 && p.unreadable*20 <= p.lines}
}
