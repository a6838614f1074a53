package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/fault"
)

const (
	maxFlags  = 50_000
	maxRetain = 1_000_000
)

// Config is a server's settings. Start from [DefaultConfig].
type Config struct {
	// Origin is shared by the instances of one service, and then decides Flags. Nil makes a new one.
	Origin *Origin
	TLS    *tls.Config

	policy.Limits
	fault.Pacing

	Flags int
	// Retain is how many versions back a cursor may be and still get deltas.
	Retain int
	// RefuseExpired answers an older cursor with 410 instead of a snapshot.
	RefuseExpired bool
	CacheTTL      time.Duration

	Heartbeat    time.Duration
	WriteTimeout time.Duration
	DrainWindow  time.Duration

	Broken []Defence
}

// DefaultConfig has every defence on, and no cap.
func DefaultConfig() Config {
	return Config{
		Pacing: fault.DefaultPacing(), Limits: policy.Limits{Warmup: policy.Warmup{Rate: 100}},
		Flags: 20, Retain: 1000, CacheTTL: time.Second,
		Heartbeat: 15 * time.Second, WriteTimeout: 10 * time.Second, DrainWindow: 5 * time.Second,
	}
}

// Register adds a flag for each setting, with its present value as the default.
func (c *Config) Register(flags *pflag.FlagSet) {
	flags.IntVar(&c.MaxStreams, "max-streams", c.MaxStreams, "cap on open streams; 0 is none")
	flags.Float64Var(&c.AcceptRate, "accept-rate", c.AcceptRate, "streams accepted a second; the rest are shed. 0 is no limit")
	flags.IntVar(&c.AcceptBurst, "accept-burst", c.AcceptBurst, "streams that --accept-rate accepts at once (default: a tenth of the rate, and at least 1)")
	input.DurationFlag(flags, &c.HandshakeTime, "handshake-time", "time that the server's one worker spends on each stream that it accepts, even if the client has left")
	input.DurationFlag(flags, &c.RefusalTime, "refusal-time", "time that the same worker spends on each attempt that it sheds")
	c.Pacing.Register(flags)
	flags.IntVar(&c.Warmup.Streams, "warmup-streams", c.Warmup.Streams, "the cap falls to this after a drop of everyone or an outage; 0 is no warm-up")
	input.DurationFlag(flags, &c.Warmup.Hold, "warmup-hold", "how long the cap stays there")
	flags.Float64Var(&c.Warmup.Rate, "warmup-rate", c.Warmup.Rate, "streams per second by which it then rises")
	flags.BoolVar(&c.Warmup.AtStart, "warmup-at-start", c.Warmup.AtStart, "this start is a restart: begin with the warm-up")
	flags.IntVar(&c.Flags, "flags", c.Flags, "flags in the set, 32 bytes each in a snapshot")
	flags.IntVar(&c.Retain, "retain", c.Retain, "deltas kept for replay")
	flags.BoolVar(&c.RefuseExpired, "refuse-expired", c.RefuseExpired, "answer a cursor older than --retain with 410 instead of a snapshot")
	input.DurationFlag(flags, &c.CacheTTL, "cache-ttl", "how long polls and replay reuse one read of the origin")
	input.DurationFlag(flags, &c.Heartbeat, "heartbeat", "silence after which a stream gets a heartbeat; 0 is never")
	input.DurationFlag(flags, &c.WriteTimeout, "write-timeout", "cut off a reader that blocks one write for this long")
	input.DurationFlag(flags, &c.DrainWindow, "drain", "window over which SIGTERM or Ctrl-C closes the streams")
	flags.Var((*defenceList)(&c.Broken), "break", "turn off a defence: "+defenceNames+"; repeatable")
}

// Set changes the setting that a flag names. The key may be spelled as in a file: max_streams.
func (c *Config) Set(key, value string) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	c.Register(flags)
	input.NumberFlags(flags)
	flag := flags.Lookup(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "_", "-"))
	if flag == nil {
		var keys []string
		flags.VisitAll(func(f *pflag.Flag) { keys = append(keys, strings.ReplaceAll(f.Name, "-", "_")) })
		return fmt.Errorf("unknown server setting %q: use %s", key, strings.Join(keys, ", "))
	}
	if err := flag.Value.Set(strings.TrimSpace(value)); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// Validate says which setting is out of range.
func (c *Config) Validate() error {
	switch {
	case c.Flags < 1 || c.Flags > maxFlags:
		return fmt.Errorf("flags must be 1 to %d", maxFlags)
	case c.Retain < 0 || c.Retain > maxRetain:
		return fmt.Errorf("retain must be 0 to %d", maxRetain)
	case c.WriteTimeout <= 0:
		return errors.New("write-timeout must be above 0, or a slow reader would hold its slot for ever")
	case c.broken(DefenceHealth) && c.MaxStreams == 0, c.broken(DefenceCap) && c.MaxStreams == 0:
		return errors.New("break: cap and break: health need a cap: set max-streams")
	}
	return cmp.Or(c.Pacing.Validate(c.Heartbeat), c.Limits.Validate())
}

// Defence names something that keeps a storm from doing harm, and that a drill can turn off.
type Defence string

// The defences, and what happens without each.
const (
	DefenceCap       Defence = "cap"       // the cap is checked, and the slot taken later
	DefenceCache     Defence = "cache"     // every poll and replay reads the origin
	DefenceHealth    Defence = "health"    // /healthz is shed like a stream
	DefenceReplay    Defence = "replay"    // a stream that resumes skips what it missed
	DefenceHeartbeat Defence = "heartbeat" // idle streams are silent
	DefenceFlush     Defence = "flush"     // SSE is gzipped, and only a snapshot gets through the compressor
	DefencePoll      Defence = "poll"      // polls are shed like streams
)

const defenceNames = "cap, cache, health, replay, heartbeat, flush or poll"

func (c *Config) broken(d Defence) bool { return slices.Contains(c.Broken, d) }

// defenceList is the --break flag.
type defenceList []Defence

func (l *defenceList) Type() string   { return "name" }
func (l *defenceList) String() string { return strings.Trim(fmt.Sprint([]Defence(*l)), "[]") }

func (l *defenceList) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		switch d := Defence(strings.ToLower(strings.TrimSpace(name))); d {
		case DefenceCap, DefenceCache, DefenceHealth, DefenceReplay, DefenceHeartbeat, DefenceFlush, DefencePoll:
			*l = append(slices.Clip(*l), d)
		default:
			return fmt.Errorf("unknown defence %q: use %s", name, defenceNames)
		}
	}
	return nil
}
