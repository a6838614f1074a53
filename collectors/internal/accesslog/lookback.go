package accesslog

import (
	"os"
	"slices"

	"stormwatch/model/observe"
)

const (
	// A watch looks this far back for a loss whose clients may still be out, and reads at most so much for it.
	lookBack      = 3 * 3600 * second
	lookBackBytes = 128 << 20
	// A loss is at least fewestInLoss lines within lossSpan, and lossFactor times as many as in the median such span.
	lossSpan                 = 10 * second
	fewestInLoss, lossFactor = 20, 3
)

// earliestAffordable returns how far back to look: as far as wanted, unless a file has too much since then.
func (l *Log) earliestAffordable(wanted observe.Millis) observe.Millis {
	for _, in := range l.inputs {
		file, err := os.Open(in.path)
		if err != nil {
			continue // following it says why
		}
		if info, err := file.Stat(); err == nil && info.Size() > lookBackBytes && !in.rotated {
			block := make([]byte, seekBlock)
			n, _ := file.ReadAt(block, info.Size()-lookBackBytes) // a short block has no time
			wanted = max(wanted, l.parser.timeIn(block[:n]))
		}
		_ = file.Close()
	}
	return wanted
}

// firstLoss returns when far more requests for streams first ended than usual, of those between two times.
func (l *Log) firstLoss(records []record, from, until observe.Millis) (at observe.Millis, found bool) {
	counts := make([]int, max(0, until-from)/lossSpan+1)
	for _, r := range records {
		if r.end() >= from && r.end() <= until && l.tracker.classOf(r).isStream() {
			counts[(r.end()-from)/lossSpan]++
		}
	}
	median := slices.Sorted(slices.Values(counts))[len(counts)/2]
	i := slices.IndexFunc(counts, func(n int) bool { return n >= fewestInLoss+lossFactor*median })
	return from + observe.Millis(i)*lossSpan, i >= 0
}
