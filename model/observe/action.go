package observe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"stormwatch/model/internal/text"
)

// Action is something done on purpose to a server, fleet or tap: the body of POST /v1/actions.
type Action struct {
	Kind ActionKind `json:"kind"`
	// Fraction is the share of streams hit. A drop requires it; elsewhere nil means all.
	Fraction *Share `json:"fraction,omitempty"`
	// Cohort narrows the action to one cohort.
	Cohort string `json:"cohort,omitempty"`
	// Mode is how streams are cut; empty means reset.
	Mode DropMode `json:"mode,omitempty"`
	// For is a fault's lifetime; see [Action.Lifetime].
	For Duration `json:"for,omitempty"`

	// Status is an outage's answer. Without it, connections are refused at the socket.
	Status     int      `json:"status,omitempty"`
	RetryAfter Duration `json:"retry_after,omitempty"`
	// After is the silence that an idle timeout allows.
	After Duration `json:"after,omitempty"`
	// MaxStreams is the cap to set.
	MaxStreams int `json:"max_streams,omitempty"`
	// Over is the window that a drain spreads its closes over.
	Over Duration `json:"over,omitempty"`
	// Profile is the one that a fleet switches to.
	Profile string `json:"profile,omitempty"`
}

// ActionKind names what an action does.
type ActionKind string

// The kinds of action.
const (
	ActionDrop        ActionKind = "drop"         // cut streams once
	ActionPublish     ActionKind = "publish"      // make a new version
	ActionOutage      ActionKind = "outage"       // cut streams and refuse new ones
	ActionBlackhole   ActionKind = "blackhole"    // keep streams open and deliver nothing
	ActionIdleTimeout ActionKind = "idle-timeout" // cut streams that fall silent
	ActionAcceptClose ActionKind = "accept-close" // accept new streams and end them at once
	ActionCap         ActionKind = "cap"          // change the cap
	ActionDrain       ActionKind = "drain"        // close streams gradually
	ActionProfile     ActionKind = "profile"      // switch a fleet's profile
	ActionHeal        ActionKind = "heal"         // lift every fault
)

// DropMode is how a stream is cut.
type DropMode string

// The ways to cut a stream.
const (
	DropReset DropMode = "reset" // as in a crash
	DropClose DropMode = "close" // a clean end
)

const (
	defaultLifetime = 30 * time.Second
	maxLifetime     = time.Hour
)

// ErrUnsupported is wrapped by a target that has no such action, as a fleet has no publish.
var ErrUnsupported = errors.New("action not supported")

// actionFields lists what each kind takes. A field that a kind would ignore is refused, because the
// sender expected it to limit the harm.
var actionFields = map[ActionKind]struct{ required, optional []string }{
	ActionDrop:        {[]string{"fraction"}, []string{"cohort", "mode"}},
	ActionPublish:     {},
	ActionOutage:      {nil, []string{"fraction", "cohort", "mode", "for", "status", "retry_after"}},
	ActionBlackhole:   {nil, []string{"fraction", "cohort", "for"}},
	ActionIdleTimeout: {[]string{"after"}, []string{"fraction", "cohort", "mode", "for"}},
	ActionAcceptClose: {nil, []string{"fraction", "cohort", "mode", "for"}},
	ActionCap:         {[]string{"max_streams"}, []string{"for"}},
	ActionDrain:       {[]string{"over"}, []string{"fraction", "cohort"}},
	ActionProfile:     {[]string{"profile"}, []string{"cohort"}},
	ActionHeal:        {},
}

// Validate says what is missing from, or wrong with, the action.
func (a Action) Validate() error {
	fields, known := actionFields[a.Kind]
	if !known {
		return fmt.Errorf("unknown action kind %q: use drop, publish, outage, blackhole, idle-timeout, accept-close, cap, drain, profile or heal", a.Kind)
	}
	given := a.given()
	for _, name := range fields.required {
		if !slices.Contains(given, name) {
			return fmt.Errorf("%s needs %s", a.Kind, name)
		}
	}
	for _, name := range given {
		if !slices.Contains(fields.required, name) && !slices.Contains(fields.optional, name) {
			return fmt.Errorf("%s does not take %s", a.Kind, name)
		}
	}
	switch {
	case !(a.Share() > 0 && a.Share() <= 1):
		return errors.New("fraction must be above 0 and at most 1")
	case a.Mode != "" && a.Mode != DropReset && a.Mode != DropClose:
		return fmt.Errorf("unknown mode %q: use reset or close", a.Mode)
	case a.Status != 0 && (a.Status < 400 || a.Status > 599):
		return fmt.Errorf("status %d is not a refusal: use 400 to 599", a.Status)
	case a.RetryAfter != 0 && a.Status == 0:
		return errors.New("retry_after needs a status to be sent with, such as 503")
	case a.MaxStreams < 0:
		return errors.New("max_streams must be at least 1")
	case time.Duration(max(a.For, a.Over)) > maxLifetime:
		return errors.New("a fault may last an hour at most")
	}
	return nil
}

func (a Action) given() []string {
	var names []string
	for name, set := range map[string]bool{
		"fraction": a.Fraction != nil, "cohort": a.Cohort != "", "mode": a.Mode != "", "for": a.For != 0,
		"status": a.Status != 0, "retry_after": a.RetryAfter != 0, "after": a.After != 0,
		"max_streams": a.MaxStreams != 0, "over": a.Over != 0, "profile": a.Profile != "",
	} {
		if set {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Share is the part of the streams that the action hits.
func (a Action) Share() Share {
	if a.Fraction == nil {
		return 1
	}
	return *a.Fraction
}

// Lifetime is how long the action stays in force before it lifts itself: 30 s for a fault that does not
// say, and 0 for an action that is over at once.
func (a Action) Lifetime() time.Duration {
	if slices.Contains(actionFields[a.Kind].optional, "for") {
		return cmp.Or(time.Duration(a.For), defaultLifetime)
	}
	return time.Duration(a.Over)
}

// Cuts reports whether the action ends open streams as soon as it is sent.
func (a Action) Cuts() bool { return a.Kind == ActionDrop || a.Kind == ActionOutage }

// String describes the action in a few words, such as "outage 503 for 5s".
func (a Action) String() string {
	words := []string{string(a.Kind)}
	add := func(set bool, format string, value any) {
		if set {
			words = append(words, fmt.Sprintf(format, value))
		}
	}
	add(a.Status != 0, "%d", a.Status)
	add(a.MaxStreams != 0, "%s", text.Count(a.MaxStreams))
	add(a.Profile != "", "%s", a.Profile)
	add(a.Fraction != nil, "%.4g%%", float64(a.Share())*100)
	add(a.Cohort != "", "of %s", a.Cohort)
	add(a.Mode != "", "(%s)", a.Mode)
	add(a.After != 0, "after %s", a.After)
	add(a.Over != 0, "over %s", a.Over)
	add(a.Over == 0 && a.Lifetime() != 0, "for %s", a.Lifetime())
	return text.Plain(strings.Join(words, " "))
}
