package scrape

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	prommodel "github.com/prometheus/common/model"

	"github.com/prometheus/common/expfmt"

	"stormwatch/collectors/internal/series"
)

// lineFilter passes only the wanted families' lines to expfmt, which takes a hundred times longer over a line
// than finding its name does, and gives up at much that real pages contain.
type lineFilter struct {
	Wanted
	Page
	kept          map[string]*familyLines
	series, bytes int
	// plausible is set once any line has looked like a metric.
	plausible bool

	// Lines of one family come together, so the last look-up usually stands.
	lastName []byte
	last     *familyLines
}

// familyLines are one family's samples, rewritten as name{labels} value.
type familyLines struct {
	name    string
	terms   []series.Term
	text    []byte
	values  []string
	numbers []int
}

func (s *lineFilter) scan(lines *bufio.Reader) error {
	for number := 1; ; number++ {
		line, err := lines.ReadSlice('\n')
		tooLong := err != nil && errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !tooLong && !errors.Is(err, io.EOF) {
			return err
		}
		trimmed := bytes.TrimSpace(line)
		s.take(trimmed, number, tooLong)
		if len(trimmed) > 0 {
			s.ending.take(trimmed, line[len(line)-1] == '\n')
		}
		if s.series > MaxSeries || s.bytes > maxWantedBytes {
			return ErrTooManySeries
		}
		if err == nil { // nearly every line, and errors.Is is a tenth of the work
			continue
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *lineFilter) take(line []byte, number int, tooLong bool) {
	if len(line) == 0 || line[0] == '#' {
		s.plausible = s.plausible || bytes.HasPrefix(line, []byte("# TYPE ")) || string(line) == "# EOF"
		if s.Others && bytes.HasPrefix(line, []byte("# TYPE ")) {
			s.takeType(line)
		}
		return
	}
	end := len(s.lastName)
	if len(line) <= end || line[end] != '{' || !bytes.HasPrefix(line, s.lastName) {
		if end = bytes.IndexAny(line, "{ \t"); end < 0 {
			end = len(line)
		}
		if !bytes.HasPrefix(bytes.TrimSpace(line[end:]), []byte("{")) && s.takeStatus(line) {
			return
		}
		s.lastName, s.last = append(s.lastName[:0], line[:end]...), s.family(line[:end])
	}
	if s.last == nil && s.plausible {
		return
	}
	labels, value, ok := splitSample(line[end:])
	if !s.plausible && ok {
		_, err := strconv.ParseFloat(string(value), 64)
		s.plausible = err == nil && prommodel.LegacyValidation.IsValidMetricName(string(line[:end]))
	}
	switch f := s.last; {
	case f == nil:
	case !ok || tooLong:
		s.broken[f.name] = number
	case f.couldMatch(labels):
		f.text = append(append(append(append(append(f.text, f.name...), series.KeepEscapes(labels)...), ' '), value...), '\n')
		f.values, f.numbers = append(f.values, string(value)), append(f.numbers, number)
		s.series, s.bytes = s.series+1, s.bytes+len(f.name)+len(labels)+len(value)
	}
}

// takeType notes a line such as "# TYPE streams gauge".
func (s *lineFilter) takeType(line []byte) {
	if words := strings.Fields(string(line)); len(words) == 4 {
		s.Types[words[2]], s.bytes = words[3], s.bytes+len(line)
	}
}

func (s *lineFilter) family(name []byte) *familyLines {
	terms, listed := s.Families[string(name)]
	if !listed && !s.Others {
		return nil
	}
	f := s.kept[string(name)]
	if f == nil {
		f = &familyLines{name: string(name), terms: terms}
		s.kept[f.name] = f
		s.series, s.bytes = s.series+1, s.bytes+len(name)
	}
	return f
}

// takeStatus takes a line such as "stored messages: 5" as the series stored_messages.
func (s *lineFilter) takeStatus(line []byte) bool {
	words, value, found := bytes.Cut(line, []byte(": "))
	if !found || bytes.ContainsAny(words, "#{") {
		return false
	}
	name := strings.ToLower(strings.Join(strings.Fields(string(words)), "_"))
	status := series.TextSample(name, string(bytes.TrimSpace(value)))
	s.plausible = s.plausible || status.Finite()
	if _, listed := s.Families[name]; (listed || s.Others) && s.Frame[name] == nil {
		s.Frame.Add(status)
		s.series, s.bytes, s.plausible = s.series+1, s.bytes+len(line), s.plausible || listed
	}
	return true
}

// splitSample splits what follows a metric's name, and drops any timestamp and exemplar.
func splitSample(rest []byte) (labels, value []byte, ok bool) {
	rest = bytes.TrimSpace(rest)
	if bytes.HasPrefix(rest, []byte("{")) {
		end, quoted := 0, false
		for ; end < len(rest) && (quoted || rest[end] != '}'); end++ {
			switch rest[end] {
			case '\\':
				end++
			case '"':
				quoted = !quoted
			}
		}
		if end >= len(rest) {
			return nil, nil, false
		}
		labels, rest = rest[:end+1], bytes.TrimSpace(rest[end+1:])
	}
	if end := bytes.IndexAny(rest, " \t"); end >= 0 {
		rest = rest[:end]
	}
	return labels, rest, len(rest) > 0
}

// couldMatch rules a line out, without parsing it, when it lacks a value that every term requires.
func (f *familyLines) couldMatch(labels []byte) bool {
	lacks := func(m series.Matcher) bool {
		return m.Pattern == nil && !m.Negative && !strings.ContainsAny(m.Value, "\"\\\n") && !bytes.Contains(labels, []byte(m.Value))
	}
	return f.terms == nil || slices.ContainsFunc(f.terms, func(t series.Term) bool { return !slices.ContainsFunc(t.Matchers, lacks) })
}

func (s *lineFilter) parse() {
	parser := expfmt.NewTextParser(prommodel.UTF8Validation)
	for name, f := range s.kept {
		if s.broken[name] != 0 {
			continue
		}
		parsed, err := parser.TextToMetricFamilies(bytes.NewReader(f.text))
		metrics := parsed[name].GetMetric()
		if err != nil || len(metrics) != len(f.values) {
			at, _ := errors.AsType[expfmt.ParseError](err)
			s.broken[name] = f.numbers[min(max(at.Line, 1), len(f.numbers))-1]
			continue
		}
		samples, seen := make([]series.Sample, 0, len(metrics)), make(map[string]bool, len(metrics))
		for i, metric := range metrics {
			l := make(series.Labels, len(metric.GetLabel()))
			for j, pair := range metric.GetLabel() {
				l[j] = series.Label{Name: pair.GetName(), Value: pair.GetValue()}
			}
			// Like Prometheus, take the first value of a series that is on the page twice.
			l = series.SortLabels(l)
			if key := l.String(); !seen[key] {
				seen[key] = true
				samples = append(samples, series.Sample{Name: name, Labels: l, Value: metric.GetUntyped().GetValue(), Text: f.values[i]})
			}
		}
		s.Frame[name] = samples
	}
}
