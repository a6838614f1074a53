package accesslog

import "strings"

// maxLine is twice the longest request that the proxies take by default.
const maxLine = 128 << 10

// lineWriter splits what is written to it into lines, and holds back one that is not finished.
type lineWriter struct {
	// take gets each line without its end. For one that is too long, it gets a stand-in that no format reads.
	take    func(line string)
	partial []byte
}

func (w *lineWriter) Write(chunk []byte) (int, error) {
	for piece := range strings.Lines(strings.ReplaceAll(string(chunk), "\r", "\n")) {
		text, finished := strings.CutSuffix(piece, "\n")
		if len(w.partial) == 0 {
			// A proxy that does not append leaves a hole of zeros in a file that was truncated.
			if text = strings.TrimLeft(text, "\x00"); finished && len(text) <= maxLine {
				w.take(text)
				continue
			}
		}
		w.partial = append(w.partial, text[:min(len(text), maxLine+1-len(w.partial))]...)
		if finished {
			w.flush()
		}
	}
	return len(chunk), nil
}

// flush takes a last line that has no end.
func (w *lineWriter) flush() {
	switch {
	case len(w.partial) > maxLine:
		w.take("(too long)")
	case len(w.partial) > 0:
		w.take(string(w.partial))
	}
	w.partial = w.partial[:0]
}
