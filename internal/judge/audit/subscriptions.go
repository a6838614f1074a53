package audit

import (
	"fmt"
	"slices"

	"stormwatch/model"
)

// subscriptions counts those that the client held at the end of a stream. Their names may differ from one stream to the next.
func (r Reaction) subscriptions() int { return max(len(r.Topics)-r.Denied, 0) }

func (in *inference) resubscribes() {
	const name = "resubscribe"
	if in.traits.Carrier == SSE {
		return // the request is the subscription
	}
	var looked, subscribed bool
	var streams, topics int
	for _, t := range in.trials {
		first := t.Steps[0]
		if t.Situation != Subscriptions || first.Partial {
			continue
		}
		if looked = true; first.subscriptions() == 0 {
			continue
		}
		subscribed, topics = true, first.subscriptions()
		counts := []int{topics}
		for n, s := range t.Steps[1:] {
			switch {
			case s.Kind != Stream, s.Restored: // a server that kept the subscriptions has tested nothing
			case s.subscriptions() >= topics:
				streams, counts = streams+1, append(counts, s.subscriptions())
				if len(counts) >= 3 && rising(counts) && len(slices.Compact(slices.Clone(s.Topics))) <= len(first.Topics) {
					in.fail(name, subscribesTwice, "adds to its subscriptions with each stream: %s", listed(counts, model.Count[int], ", then "))
					return
				}
			case !s.Partial && !s.Doubled:
				in.fail(name, staysUnsubscribed, "%s after coming back from %s, it had %s, and not %d as at first%s",
					atLeast(s.Lasted.Seconds()), lossIn(t.Steps[n]), model.CountOf(s.subscriptions(), "subscription"), topics, firstMissing(first, s))
				return
			}
		}
	}
	switch {
	case streams > 0:
		in.pass(name, "made its %s again on each of %s", model.CountOf(topics, "subscription"), model.CountOf(streams, "new stream"))
	case subscribed:
		in.notLearned(name, ": it never came back to a server that had forgotten it")
	case looked && slices.ContainsFunc(in.trials, func(t Trial) bool { return t.Steps[0].subscriptions() > 0 }):
		in.notLearned(name, ": it subscribes too long after it has connected")
	case looked:
		in.note(name, "the client sent no subscription that the audit recognises")
	default:
		in.unseen(name)
	}
}

func rising(counts []int) bool {
	return slices.IsSorted(counts) && len(slices.Compact(slices.Clone(counts))) == len(counts)
}

func lossIn(before Step) string {
	switch {
	case before.Kind == HangUp:
		return "a failed attempt"
	case before.End == Close:
		return "a clean close"
	}
	return "a reset"
}

func firstMissing(first, later Step) string {
	for _, topic := range first.Topics {
		if !slices.Contains(later.Topics, topic) {
			return fmt.Sprintf(": %.60q is missing", topic)
		}
	}
	return ""
}
