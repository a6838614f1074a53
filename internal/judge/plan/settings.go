package plan

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"stormwatch/internal/input"
)

// Setting is one key of a drill file, with its value.
type Setting struct {
	Key, Value string
	// OfClients is set for a key of the profile. The others are the server's or the event's.
	OfClients bool
}

// Settings are a JSON object.
type Settings []Setting

// MarshalJSON implements [json.Marshaler].
func (list Settings) MarshalJSON() ([]byte, error) {
	object := map[string]string{}
	for _, s := range list {
		object[s.Key] = s.Value
	}
	return json.Marshal(object)
}

// String writes them as in a YAML flow mapping.
func (list Settings) String() string {
	pairs := make([]string, len(list))
	for i, s := range list {
		pairs[i] = s.Key + ": " + yamlText(s.Value)
	}
	return strings.Join(pairs, ", ")
}

var plainYAML = regexp.MustCompile(`^\w[\w.%/-]*$`)

func yamlText(text string) string {
	if plainYAML.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

func ofServer(key, value string) Setting  { return Setting{Key: key, Value: value} }
func ofClients(key, value string) Setting { return Setting{Key: key, Value: value, OfClients: true} }

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 32) }

func spanText(s input.Span) string {
	text, _ := s.MarshalText() // it cannot fail
	return string(text)
}

// with returns the question with other settings. They have been read before, or are this package's own, and so are valid.
func (q Question) with(settings Settings) Question {
	q.Cohorts = slices.Clone(q.Cohorts)
	for _, s := range settings {
		if !s.OfClients {
			q.set(s.Key, s.Value)
			continue
		}
		for i := range q.Cohorts {
			_ = q.Cohorts[i].set(s.Key, s.Value)
		}
	}
	return q
}

func (q *Question) set(key, value string) {
	switch key {
	case "clients":
		q.Clients, _ = input.Count(value)
	case "instances":
		q.Instances, _ = input.Count(value)
	case "zones":
		q.Zones, _ = input.Count(value)
	case "event":
		if q.Event = Event(value); q.Event == ZoneLoss {
			q.Down = 0
		}
	case "down":
		q.Down, _ = time.ParseDuration(value)
	case "drain":
		q.Drain, _ = time.ParseDuration(value)
		q.Event = Deploy
	case "while_down":
		_ = q.WhileDown.UnmarshalText([]byte(value))
	case "network_delay":
		_ = q.NetworkDelay.UnmarshalText([]byte(value))
	default:
		config := q.server()
		_ = config.Set(key, value)
		if key == "accept_rate" && config.AcceptRate == 0 {
			config.AcceptBurst = 0
		}
		q.Limits, q.Pacing = config.Limits, config.Pacing.Pacing
	}
}
