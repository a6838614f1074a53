package suggest

import (
	"regexp"
	"slices"
	"strings"
)

// The words that metric names use for each thing.
var (
	streamWords = strings.Fields("stream streams streaming sse ws websocket websockets subscriber subscribers eventsource watcher watchers watches")
	peerWords   = strings.Fields("conn conns connection connections connected connects client clients session sessions socket sockets " +
		"listeners peers users consumers inflight flight online")
	openWords    = strings.Fields("active open current connected live established")
	acceptWords  = strings.Fields("accepted accepts accept opened opens connects connect established made new started joined joins")
	closeWords   = strings.Fields("closed closes close disconnects disconnect disconnected disconnections ended finished handled left")
	refuseWords  = strings.Fields("shed rejected rejects rejections refused refusals denied throttled limited ratelimited overloaded overflow")
	versionWords = strings.Fields("version revision generation offset sequence epoch")
	// fillerWords may follow the noun that a name is about.
	fillerWords = slices.Concat(strings.Fields("total count num number gauge now"), openWords, acceptWords, closeWords, refuseWords)
	// otherWords are about a limit, or about another subject.
	otherWords = append(strings.Fields("max maximum peak limit capacity"), otherSubjects...)
	// otherSubjects are traffic, failures, the machine, and the server's own clients of other systems.
	otherSubjects = strings.Fields("idle pending queue errors error failed failures message messages msgs " +
		"packets sent received db database sql pool redis mongo mongodb pg mysql upstream outbound node memory threads goroutines handles version port admin cache")
)

// Irrelevant matches the names that nothing is learnt from: sizes, the parts of a histogram, and the figures of
// runtimes and of the monitoring itself.
var Irrelevant = regexp.MustCompile(`^(?:` + IrrelevantPattern + `)$`)

// IrrelevantPattern is the text of [Irrelevant], for PromQL.
const IrrelevantPattern = `.*_(bucket|sum|created|info|bytes|bytes_total|seconds_total)|` +
	`(go|jvm|nodejs|python|dotnet|erlang|promhttp|prometheus|net_conntrack|scrape|kube|container)_.*|up|ALERTS.*`

var (
	wordPattern  = regexp.MustCompile(`[A-Z]?[a-z0-9]+|[A-Z0-9]+`)
	unitPattern  = regexp.MustCompile(`(?i)_(seconds|ms|milliseconds|ratio|percent|bytes)$|^process_`)
	filesPattern = regexp.MustCompile(`open_fds|fds_open|open_files|files_open|open_file_descriptor`)
)

// name is a metric's name, split into words.
type name []string

func parseName(family string) name {
	words := wordPattern.FindAllString(strings.ReplaceAll(family, "WebSocket", "Websocket"), -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

func (n name) has(words []string) bool {
	return slices.ContainsFunc(n, func(word string) bool { return slices.Contains(words, word) })
}

// namesStreams reports whether what the name counts is streams or their clients: stream_segments counts segments.
func (n name) namesStreams() bool {
	for _, word := range slices.Backward(n) {
		if slices.Contains(streamWords, word) || slices.Contains(peerWords, word) {
			return true
		}
		if !slices.Contains(fillerWords, word) {
			break
		}
	}
	return false
}

func (n name) saysTotal() bool { return slices.Contains(n, "total") }

func (n name) saysAccepted() bool {
	return n.namesStreams() && (n.has(acceptWords) || n.saysTotal()) && !n.has(closeWords) && !n.has(refuseWords) && !n.has(otherWords)
}

// saysAcceptedBy reports whether the name is a gauge's with another last word, as listener_accepts is to listener_conns.
func (n name) saysAcceptedBy(gauge name) bool {
	stem := len(gauge) - 1
	return stem >= 2 && len(n) > stem && slices.Equal(n[:stem], gauge[:stem]) && slices.Contains(acceptWords, n[stem])
}

// saysServed reports whether the name is of the requests that a server answers, and not of those that it makes.
func (n name) saysServed() bool {
	return n.has([]string{"request", "requests", "response", "responses", "handshakes", "upgrades"}) && !n.has(otherWords) && !slices.Contains(n, "client")
}

func (n name) saysClosed() bool { return n.has(closeWords) && !n.has(otherWords) }

func (n name) saysRefused() bool {
	return n.has(refuseWords) && !n.has(otherSubjects)
}

// gaugePoints scores how much the name sounds like a gauge of open streams.
func (n name) gaugePoints() float64 {
	// Of two gauges that are otherwise alike, the one with the plainer name is the one that is meant.
	plainness := -0.01*float64(len(n)) - points(n.saysTotal(), 0.5)
	return plainness + points(n.namesStreams(), namedPoints) + points(n.has(streamWords), 1) + points(n.has(openWords), 1) -
		points(n.has(otherWords) || n.has(refuseWords) || n.has(closeWords), 2*namedPoints+1)
}

// shared counts the words that two names have in common.
func (n name) shared(other name) (count float64) {
	for _, word := range n {
		count += points(slices.Contains(other, word), 1)
	}
	return count
}

func points(earned bool, n float64) float64 {
	if earned {
		return n
	}
	return 0
}

// Promise ranks a family by its name alone, for a source that cannot read them all. Above zero, the name is of
// something that is looked for. Below zero, the family is not worth reading.
func Promise(family string) float64 {
	n := parseName(family)
	switch {
	case family == "process_open_fds", family == "process_start_time_seconds":
		return namedPoints
	case filesPattern.MatchString(family), strings.HasSuffix(family, "start_time_seconds") && !Irrelevant.MatchString(family):
		return 1
	case Irrelevant.MatchString(family) && (!n.namesStreams() || !n.has(streamWords)), unitPattern.MatchString(family):
		return -1
	case n.namesStreams() && !n.has(otherWords):
		return max(namedPoints, n.gaugePoints())
	}
	return points(n.saysRefused() || n.saysClosed() || n.has(versionWords), 1)
}
