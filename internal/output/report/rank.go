package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"stormwatch/model"
	"stormwatch/model/observe"
)

// A figure that moved by less than this share is called the same, because jitter alone moves it.
const noise = 0.1

// rank is how much a difference matters. The first rank at which two runs differ decides between them.
type rank int

const (
	byVerdict rank = iota
	byClients
	byFindings
	byLoadAndTime
	ranks
)

// movement is what is known of how something changed from the run before to the run after.
type movement struct {
	better, worse bool
	// mayBeBetter and mayBeWorse are set when a lower bound or a wide range leaves room for that.
	mayBeBetter, mayBeWorse bool
}

func (m movement) unsure() bool { return m.mayBeBetter || m.mayBeWorse }

// difference is a movement in words.
type difference struct {
	movement
	rank rank
	text string
}

// move claims only what the ranges of both figures prove.
func move(is, was measure) movement {
	if !is.known || !was.known || is.layer != was.layer {
		return movement{}
	}
	chance := math.Hypot(is.chance, was.chance)
	exceeds := func(a, b float64) bool { return a > b && (math.IsInf(a, 1) || a-b >= max(noise*b, chance)) }
	switch {
	case exceeds(is.low, was.high):
		return movement{worse: true}
	case was.low > is.high && (math.IsInf(was.low, 1) || was.low-is.high >= max(noise*was.low, chance)):
		return movement{better: true}
	}
	bounded := func(m measure) bool { return !m.open() || m.low == m.high }
	return movement{
		mayBeBetter: !bounded(was) || (was.low < was.high && exceeds(was.high, is.high)),
		mayBeWorse:  !bounded(is) || (is.low < is.high && exceeds(is.high, was.high)),
	}
}

// change words a movement for a table.
func change(is, was measure) cell {
	m, exact := move(is, was), is.low == is.high && was.low == was.high && !is.open() && !was.open()
	switch {
	case !is.known || !was.known:
		return unknown
	case is.layer != was.layer:
		return cell{fmt.Sprintf("cannot tell: counted at %s before, and at %s after", was.layer, is.layer), faint}
	case m.unsure() && !is.neutral:
		return cell{"cannot tell", faint}
	case is.low == was.low && is.high == was.high:
		return cell{"same", faint}
	case is.neutral && exact:
		return cell{moved(is.low, was.low), faint}
	case is.neutral:
		return cell{}
	}
	said := cell{"about the same", faint}
	if m.better {
		said = cell{"better", good}
	} else if m.worse {
		said = cell{"worse", bad}
	}
	if exact {
		said.Text += ": " + moved(is.low, was.low)
	}
	return said
}

func moved(is, was float64) string {
	direction, share := "up", math.Abs(is-was)/was
	if is < was {
		direction = "down"
	}
	switch {
	case is == 0:
		return "down to none"
	case was == 0:
		return "up from none"
	case share < 0.01:
		return direction + " less than 1%"
	}
	return fmt.Sprintf("%s %s%%", direction, model.Count(int64(share*100+1e-9))) // rounded down, so that only none reads 100%
}

func figureDifference(r rank, is, was measure, where string) difference {
	d := difference{movement: move(is, was), rank: r}
	d.text = fmt.Sprintf("%s%s went from %s to %s", strings.ToLower(is.name), where, was.text, is.text)
	d.text = strings.ReplaceAll(d.text, notWithin, "more than ")
	return d
}

func verdictDifference(after, before *Run) difference {
	if after.last.Verdict == nil || before.last.Verdict == nil {
		return difference{}
	}
	is, was := after.last.Verdict.Outcome, before.last.Verdict.Outcome
	d := difference{rank: byVerdict, text: fmt.Sprintf("the verdict went from %s to %s", result(was).Text, result(is).Text)}
	d.better, d.worse = is == observe.Pass && was == observe.Fail, is == observe.Fail && was == observe.Pass
	d.mayBeWorse, d.mayBeBetter = is == observe.Inconclusive && was != observe.Fail, was == observe.Inconclusive && is != observe.Fail
	return d
}

// cutShort reports whether the run stopped before all that it would have shown had happened.
func (r *Run) cutShort() bool {
	n := len(r.storms)
	return r.cut || (r.last.Drill != nil && r.last.Verdict == nil) || (n > 0 && r.storms[n-1].unfinished())
}

// worstOf is the highest that a figure was in any of the run's storms.
func (r *Run) worstOf(name string) measure {
	worst := counted(name, nil)
	for _, s := range r.storms {
		all := s.measures("")
		if m := all[slices.IndexFunc(all, func(m measure) bool { return m.name == name })]; m.known && (!worst.known || m.low > worst.low) {
			worst = m
		}
	}
	if gaveUp := r.whole.gaveUp; name == clientsLost && gaveUp != nil && float64(gaveUp.Low) > worst.low { // outside any storm, as in a slow deploy
		worst = ranged(name, gaveUp)
	}
	if name == clientsLost && !worst.known && r.cutShort() { // those still missing may yet be lost
		worst = counted(name, new(int64(0)))
	}
	if r.cutShort() {
		return worst.atLeast()
	}
	return worst
}

// decide picks a side. No difference counts for a run while one that matters more could be against it.
func decide(differences []difference) string {
	var all movement
	for r := range ranks {
		for _, d := range differences {
			if d.rank == r {
				all = movement{all.better || d.better, all.worse || d.worse, all.mayBeBetter || d.mayBeBetter, all.mayBeWorse || d.mayBeWorse}
			}
		}
		switch {
		case all.better && all.worse:
			return "MIXED"
		case all.better && !all.mayBeWorse:
			return "BETTER"
		case all.worse && !all.mayBeBetter:
			return "WORSE"
		case all.better || all.worse:
			return cannotTell
		}
	}
	if all.unsure() {
		return cannotTell
	}
	return "SAME"
}

const cannotTell = "CANNOT TELL"

// headline gives the outcome its numbers, what matters most first, and names what was traded for it.
func headline(outcome string, differences []difference) string {
	const most = 5
	slices.SortStableFunc(differences, func(a, b difference) int { return cmp.Compare(a.rank, b.rank) })
	list := func(lead string, pick func(difference) bool) string {
		var texts []string
		for _, d := range differences {
			if pick(d) && len(texts) < most {
				texts = append(texts, d.text)
			}
		}
		if len(texts) == 0 {
			return ""
		}
		said := lead + strings.Join(texts, "; ") + ". "
		return strings.ToUpper(said[:1]) + said[1:]
	}
	better, worse := func(d difference) bool { return d.better }, func(d difference) bool { return d.worse }
	switch outcome {
	case "BETTER":
		return list("", better) + list("The trade: ", worse)
	case "WORSE":
		return list("", worse) + list("In its favour: ", better)
	case "SAME":
		return "No verdict, finding or figure differs by more than chance explains. "
	case cannotTell:
		return list("Not settled: ", difference.unsure) + list("Improved so far: ", better) + list("Got worse so far: ", worse)
	}
	return list("Gained: ", better) + list("The trade: ", worse)
}
