package audit

import (
	"slices"
	"strconv"
)

// The close codes that are tried. On SSE and TCP, GoingAway is the usual clean end.
const (
	NormalClosure  = 1000
	GoingAway      = 1001
	NoStatus       = 1005 // a close frame with no code
	Abnormal       = 1006 // a connection that is closed with no goodbye
	InternalError  = 1011
	ServiceRestart = 1012
	TryAgainLater  = 1013
)

var closeCodes = []int{NormalClosure, GoingAway, NoStatus, Abnormal, InternalError, ServiceRestart, TryAgainLater}

func closeCodesOf(carrier Carrier) []int {
	return map[Carrier][]int{WebSocket: closeCodes, SSE: {GoingAway, Abnormal}, TCP: {GoingAway}}[carrier]
}

func (in *inference) closeName(code int) string {
	switch {
	case in.traits.Carrier == WebSocket:
		return strconv.Itoa(code)
	case code == Abnormal:
		return "a close with no last chunk"
	}
	return "a clean close"
}

func (in *inference) cleanClose() {
	const name = "clean-close"
	by, prefix := map[finding][]int{}, map[Carrier]string{WebSocket: "close "}[in.traits.Carrier]
	var atOnce []int
	for _, code := range closeCodesOf(in.traits.Carrier) {
		found := unknown
		for _, s := range in.steps(CleanClose, func(s Step) bool { return s.CloseCode == code }) {
			if found = in.returned(s, 0); found == yes && in.skippedDelay(s) {
				atOnce = append(atOnce, code)
			}
			in.reacted(prefix+in.closeName(code), found, s)
		}
		by[found] = append(by[found], code)
	}
	for key, codes := range map[string][]int{"stop_on_codes": by[no], "at_once_on_codes": atOnce} {
		if in.traits.Carrier == WebSocket && len(codes) > 0 {
			in.Profile[key] = listed(codes, strconv.Itoa, ",")
		}
	}
	// A server that shuts down sends one of these two.
	graceful := func(code int) bool { return code == NormalClosure || code == GoingAway }
	switch {
	case slices.ContainsFunc(by[no], graceful):
		in.Profile["on_close"] = "stop"
	case !slices.ContainsFunc(by[unknown], graceful):
		in.Profile["on_close"] = "retry"
	}
	switch measured := sorted(by, in.closeName); {
	case len(by[no]) > 0:
		in.fail(name, stopsOnClose, "%s", measured)
	case len(by[yes]) == 0:
		in.undecided(name, in.steps(CleanClose, anyStep))
	case len(by[unknown]) > 0:
		in.notLearned(name, " in full: %s", measured)
	case in.traits.Carrier == SSE:
		in.pass(name, "retries a clean close, with or without the last chunk")
	default:
		in.pass(name, "%s", measured)
	}
}

// skippedDelay reports whether a client came back at once, which after a reset it never does, even by chance.
func (in *inference) skippedDelay(s Step) bool {
	if len(in.rows) == 0 || len(in.rows[0].delays) < 5 {
		return false
	}
	usual := in.rows[0]
	return s.delay().Seconds() < min(immediate+in.blur, usual.least()/3) && usual.least() > narrowFrom*usual.most()
}

// sorted says which answers the client retries and which it stops on.
func sorted(by map[finding][]int, word func(int) string) string {
	verbs := map[finding]string{yes: "retries ", no: "stops on ", unknown: "not learned for "}
	seen := slices.DeleteFunc([]finding{no, yes, unknown}, func(f finding) bool { return len(by[f]) == 0 })
	return listed(seen, func(f finding) string { return verbs[f] + listed(by[f], word, ", ") }, "; ")
}
