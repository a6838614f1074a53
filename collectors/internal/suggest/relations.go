package suggest

import (
	"math"
	"slices"
)

const (
	// fewStreams is too few for two figures to agree by more than chance.
	fewStreams = 5
	// otherFiles is how many files a process usually has open beside its streams, at most.
	otherFiles = 100
)

// margin is how far two figures that should agree may differ, as they are not read at the same instant.
func margin(value float64) float64 { return 1 + 0.02*math.Abs(value) }

// nearFiles reports whether most of the open files are the gauge's streams.
func nearFiles(gauge, files *trace) bool {
	return gauge.peak >= max(fewStreams, files.peak/2) && gauge.mostly(func(i int) bool {
		spare := files.total[i] - gauge.total[i]
		return spare >= 0 && spare <= otherFiles*gauge.instances[i]+0.1*gauge.total[i]
	})
}

// staysAbove reports whether one gauge is another and a few more on each instance, give or take a tolerance.
func staysAbove(above, below *trace, fewest, tolerance float64) bool {
	spare := above.usual - below.usual
	return spare >= fewest && spare <= otherFiles+0.1*below.largest && below.mostly(func(i int) bool {
		return math.Abs((above.total[i]-below.total[i])/below.instances[i]-spare) <= tolerance
	})
}

// inStep reports whether another gauge moves with this one and stays a little above it, as open files do
// whatever they are called.
func inStep(gauge, above *trace) bool {
	return len(gauge.moments) >= 5 && gauge.swing >= fewStreams && staysAbove(above, gauge, 3, gauge.swing/6)
}

// shadows reports whether a gauge is another one and a few more, as a count of files or of handles is.
func shadows(gauge, below *trace) bool {
	return below.peak >= max(fewStreams, gauge.peak/2) && staysAbove(gauge, below, 1, margin(below.largest))
}

// balances reports whether opened less closed is the gauge.
func balances(gauge, opened, closed *trace) bool {
	moved := gauge.rises+gauge.falls > 0
	// Among the many numbers of one still page, a near miss is only chance.
	agrees := func(i int) bool {
		return math.Abs(opened.at(i)-closed.at(i)-gauge.total[i]) <= points(moved, margin(gauge.total[i]))
	}
	if gauge.peak < fewStreams || closed.peak <= points(moved, margin(gauge.peak)) || !gauge.mostly(agrees) {
		return false
	}
	// Any two counters that rise together differ by some constant.
	return !moved || closed.rises > 0 || closed.name.saysClosed()
}

// covers reports whether a counter has risen at least as much as the gauge, as its admissions must.
func covers(counter, gauge *trace) bool {
	return gauge.mostly(func(i int) bool {
		return counter.at(i) >= gauge.total[i]-margin(gauge.total[i]) && counter.change[i] >= gauge.change[i]-margin(gauge.change[i])
	})
}

// surgesWith reports whether a counter shows the gauge's largest rise, and little more. A busy counter of
// anything covers a gauge, but only its admissions surge when it does.
func surgesWith(counter, gauge *trace) bool {
	surge := slices.Max(gauge.change)
	counted := counter.change[slices.Index(gauge.change, surge)]
	return surge >= max(2*fewStreams, gauge.peak/10) && counted >= surge-margin(surge) && counted <= 1.5*surge &&
		quantile(counter.change, 0.5) < counted/2
}
