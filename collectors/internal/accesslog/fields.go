package accesslog

import (
	"math"
	"strconv"
	"strings"
	"time"

	"stormwatch/model/observe"
)

// maxDuration is the longest stream that a line can claim: what a record has room for, about 49 days.
const maxDuration observe.Millis = math.MaxUint32

// fields reads a line from left to right. After a field that is not what was asked for, bad is set.
type fields struct {
	rest string
	bad  bool
}

// word returns the text up to the next space.
func (f *fields) word() (word string) {
	word, f.rest, _ = strings.Cut(f.rest, " ")
	f.bad = f.bad || word == ""
	return word
}

func (f *fields) skip(words int) {
	for range words {
		f.word()
	}
}

func (f *fields) atQuote() bool { return strings.HasPrefix(f.rest, `"`) }

// quoted returns a field in double quotes, or "" for "-". Some proxies do not escape a quote inside one,
// so only a quote before a space or the line's end closes it.
func (f *fields) quoted() string {
	if !f.atQuote() {
		f.bad = true
		return ""
	}
	text, rest, closed := strings.Cut(f.rest[1:], `" `)
	if !closed {
		text, closed = strings.CutSuffix(text, `"`)
	}
	f.rest, f.bad = rest, f.bad || !closed
	return orEmpty(text)
}

func (f *fields) number(text string) int64 {
	if f.bad {
		return 0
	}
	n, err := strconv.ParseInt(text, 10, 64)
	f.bad = err != nil
	return n
}

// status returns an HTTP status, or 0 for a proxy's ways to say that there was none.
func (f *fields) status() int {
	word := f.word()
	if word == "-" || word == "-1" {
		return 0
	}
	n := f.number(word)
	f.bad = f.bad || n < 0 || n > 999
	return int(n)
}

// time takes what a reader of times returns.
func (f *fields) time(at observe.Millis, ok bool) observe.Millis {
	f.bad = f.bad || !ok
	return at
}

// commonLogTime reads 02/Jan/2006:15:04:05 and a zone such as -0700.
func commonLogTime(text string) (observe.Millis, bool) {
	t, err := time.ParseInLocation("02/Jan/2006:15:04:05 -0700", text, time.UTC)
	return unixOf(t), err == nil
}

// parsedDate is a [commonLogTime] and its text.
type parsedDate struct {
	text string
	at   observe.Millis
	ok   bool
}

func (d *parsedDate) read(text string) (observe.Millis, bool) {
	if text != d.text {
		d.text = text
		d.at, d.ok = commonLogTime(text)
	}
	return d.at, d.ok
}

// wallTime reads 02/Jan/2006:15:04:05.000, which has no zone, as if it were in UTC.
func wallTime(text string) (observe.Millis, bool) {
	t, err := time.Parse("02/Jan/2006:15:04:05", text)
	return unixOf(t), err == nil
}

// seconds reads a decimal number of them.
func seconds(text string) (observe.Millis, bool) {
	if text == "" || !isDigit(text[0]) {
		return 0, false
	}
	s, err := strconv.ParseFloat(text, 64)
	return observe.Millis(math.Round(s * 1000)), err == nil && s < 1e11
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func orEmpty(field string) string {
	if field == "-" {
		return ""
	}
	return field
}

func lastWord(text string) string { return text[strings.LastIndexByte(text, ' ')+1:] }

// withoutPriority drops what syslog puts right before a message: <134>, or a byte order mark.
func withoutPriority(word string) string {
	return strings.TrimPrefix(word[strings.IndexByte(word, '>')+1:], "\ufeff")
}

// clientIn finds the address in what comes before the date of a combined line: a prefix, the address, "-" and a
// user. RFC 5424 has dashes and may have an address of its own, and a user may have spaces.
func clientIn(before string) string {
	rest, anonymous := strings.CutSuffix(before, " - -")
	if anonymous && !strings.HasSuffix(rest, " -") {
		return bareAddress(lastWord(rest))
	}
	for rest = before; ; {
		i := strings.LastIndex(rest, " - ")
		if i < 0 {
			first, _, _ := strings.Cut(before, " - ")
			return bareAddress(lastWord(first))
		}
		if address := bareAddress(lastWord(rest[:i])); strings.ContainsAny(address, ".:") {
			return address
		}
		rest = rest[:i+1]
	}
}

func bareAddress(word string) string { return strings.Trim(withoutPriority(word), "[]") }

func withoutPort(address string) string {
	return strings.Trim(address[:max(0, strings.LastIndexByte(address, ':'))], "[]")
}

func firstAddress(forwardedFor string) string {
	first, _, _ := strings.Cut(forwardedFor, ",")
	return strings.TrimSpace(first)
}

// cutAtDate splits a line around the first brackets that hold a date, which has mark at an offset. Whatever
// syslog or a container runtime put before the proxy's own line ends up in before.
func cutAtDate(line string, offset int, mark byte) (before, date string, after fields) {
	for from := 0; ; {
		i := strings.IndexByte(line[from:], '[')
		if i < 0 {
			return "", "", fields{bad: true}
		}
		if from += i + 1; from+offset < len(line) && line[from+offset] == mark && isDigit(line[from]) {
			date, rest, closed := strings.Cut(line[from:], "] ")
			return strings.TrimSuffix(line[:from-1], " "), date, fields{rest, !closed}
		}
	}
}

// pairValue finds name=value in a query or a list of cookies.
func pairValue(pairs, separator, name string) string {
	for pair := range strings.SplitSeq(pairs, separator) {
		if key, value, _ := strings.Cut(pair, "="); strings.TrimSpace(key) == name {
			return value
		}
	}
	return ""
}

// added returns the next field that the user appended to a format: value, "value", name=value or name="value".
func (f *fields) added() (name, value string) {
	if i := strings.IndexAny(f.rest, `=" `); i >= 0 && f.rest[i] == '=' {
		name, f.rest = f.rest[:i], f.rest[i+1:]
	}
	if f.atQuote() {
		return name, f.quoted()
	}
	return name, orEmpty(f.word())
}

// addedField finds a named one.
func addedField(extra, name string) string {
	if !strings.Contains(extra, "=") {
		return ""
	}
	for f := (fields{rest: extra}); f.rest != ""; {
		key, value := f.added()
		if sameName(key, name) {
			return value
		}
	}
	return ""
}

// sameName ignores letter case, and takes _ for -.
func sameName(a, b string) bool {
	return len(a) == len(b) && strings.EqualFold(strings.ReplaceAll(a, "_", "-"), strings.ReplaceAll(b, "_", "-"))
}
