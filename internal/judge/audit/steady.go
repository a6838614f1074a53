package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"stormwatch/model"
)

// steadyEnough is how long a stream must last if no heartbeat is declared. It is the usual idle limit of a proxy.
const steadyEnough = 60 * time.Second

// staysConnected judges the losses that the audit did not cause, in any trial.
func (in *inference) staysConnected() {
	const name = "stays-connected"
	var faults, sound, serversOwn []Step
	for _, t := range in.trials {
		for _, s := range t.Steps {
			switch {
			case s.Kind != Stream:
			case s.Lost != nil && s.Lost.WrongServer:
				in.notLearned(name, ": it hung up after %s, perhaps because the reference server does not answer its heartbeats. Give the URL of its own server", words(s.Lasted.Seconds()))
				return
			case in.clientsFault(s) != "":
				faults = append(faults, s)
			case s.Lost != nil:
				serversOwn = append(serversOwn, s)
				fallthrough
			default:
				sound = append(sound, s)
			}
		}
	}
	byLength := func(a, b Step) int { return cmp.Compare(a.Lasted, b.Lasted) }
	// One loss may be an accident, if a stream of the same kind has outlasted it.
	if len(faults) > 1 || (len(faults) == 1 && !slices.ContainsFunc(sound, func(s Step) bool { return s.Lasted > faults[0].Lasted && (s.WasBusy || !faults[0].WasBusy) })) {
		slices.SortFunc(faults, byLength)
		typical := faults[len(faults)/2]
		in.fail(name, losesStreams, "on %s that the audit left alone: %s", model.CountOf(len(faults), "stream"), in.clientsFault(typical))
		return
	}
	if len(sound) == 0 {
		in.unseen(name)
		return
	}
	longest := slices.MaxFunc(sound, byLength)
	held := fmt.Sprintf("held a stream for %s", atLeast(longest.Lasted.Seconds()))
	if longest.Events > 0 {
		held += ", with " + model.CountOf(longest.Events, "message")
	}
	if len(faults) == 1 {
		held += "; once " + in.clientsFault(faults[0])
	}
	if len(serversOwn) > 0 {
		held += fmt.Sprintf("; the server ended %d (%s)", len(serversOwn), serversOwn[0].Lost.Why)
	}
	enough := steadyEnough
	if beat := longest.Heartbeat; beat.Every > 0 {
		if enough = beat.DeadAfter + 5*time.Second; beat.FromClient {
			enough = beat.Every*3/2 + 5*time.Second
		}
	}
	switch {
	case longest.Lasted >= enough, count(serversOwn, Step.byServersChoice) >= 2:
		in.pass(name, "%s", held)
	default:
		in.notLearned(name, ": %s, and it takes %s to tell", held, atLeast(enough.Seconds()))
	}
}

// byServersChoice reports whether nothing that the client did or left undone can have ended a lost stream.
func (s Step) byServersChoice() bool {
	return !s.Lost.ByClient && (s.Carrier == SSE || s.Lost.CloseCode == GoingAway || s.Lost.CloseCode == ServiceRestart)
}

// clientsFault says what the client did to lose a stream, or to deserve to. It is empty if it did nothing.
func (in *inference) clientsFault(s Step) string {
	lasted, mute, beat := words(s.Lasted.Seconds()), s.Mute.Seconds(), s.Heartbeat
	cut := ""
	if s.Lost != nil && !s.Lost.ByClient {
		cut = fmt.Sprintf(", and the server cut it after %s (%s)", lasted, s.Lost.Why)
	}
	switch promised := beat.FromClient && beat.Every > 0; {
	case s.Lost != nil && s.Lost.ByClient && s.Lost.Quiet > max(2*time.Second, s.Lasted/2):
		return fmt.Sprintf("it hung up after %s, when the server had been quiet for %s", lasted, words(s.Lost.Quiet.Seconds()))
	case s.Lost != nil && s.Lost.ByClient:
		return "it hung up after " + lasted
	// A broker allows half an interval more, by a clock that may have whole seconds.
	case promised && (mute > 1.5*beat.Every.Seconds()+1+in.blur || (cut != "" && mute > 1.2*beat.Every.Seconds())):
		return fmt.Sprintf("it sent nothing for %s, with a keepalive of %s%s", atLeast(mute), words(beat.Every.Seconds()), cut)
	case !promised && cut != "" && !s.byServersChoice() && s.Lost.Mute > max(2*time.Second, s.Lasted/2):
		return fmt.Sprintf("it sent nothing for %s%s", atLeast(s.Lost.Mute.Seconds()), cut)
	}
	return ""
}
