package extract

import (
	"slices"

	"stormwatch/collectors/internal/series"
	"stormwatch/internal/input"
)

// signal is one of the figures that the user can give a selector for. It is also the name of the flag.
type signal string

const (
	signalActive        signal = "active"
	signalAccepted      signal = "accepted"
	signalShed          signal = "shed"
	signalAttempts      signal = "attempts"
	signalAbandoned     signal = "abandoned"
	signalServerVersion signal = "server-version"
)

var (
	counterSignals = []signal{signalAccepted, signalShed, signalAttempts, signalAbandoned}
	signals        = slices.Concat([]signal{signalActive}, counterSignals, []signal{signalServerVersion})
	// usualSignals are those whose absence is worth a line.
	usualSignals = []signal{signalActive, signalAccepted, signalShed, signalServerVersion}
)

func (s *signal) UnmarshalText(text []byte) error {
	*s = signal(input.Key(string(text)))
	if *s != signalActive && !slices.Contains(counterSignals, *s) {
		return input.Unknown("signal", string(text), []string{"active", "accepted", "shed", "attempts", "abandoned"})
	}
	return nil
}

func (p *Preset) selector(s signal) *series.Selector {
	switch s {
	case signalActive:
		return &p.Active
	case signalAccepted:
		return &p.Accepted
	case signalShed:
		return &p.Shed
	case signalAttempts:
		return &p.Attempts
	case signalAbandoned:
		return &p.Abandoned
	default:
		return &p.ServerVersion
	}
}
