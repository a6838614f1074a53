package tap

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net"
	"net/http"
	"regexp"
	"strings"

	"stormwatch/internal/protocol/flagset"
)

// Longer values are hashed or cut, which bounds the memory of a client.
const (
	maxID     = 64
	maxCohort = 40
	maxCursor = 200
)

type idSource string

const (
	inHeader idSource = "header"
	inQuery  idSource = "query"
	inCookie idSource = "cookie"
	inIP     idSource = "ip"
)

// Identity says where a request names its client: header:NAME, query:NAME, cookie:NAME or ip. A request
// that lacks the name goes by its IP address.
type Identity struct {
	idSource idSource
	name     string
}

// String implements fmt.Stringer.
func (i Identity) String() string { return strings.TrimSuffix(string(i.idSource)+":"+i.name, ":") }

// MarshalText implements encoding.TextMarshaler.
func (i Identity) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (i *Identity) UnmarshalText(text []byte) error {
	where, name, _ := strings.Cut(string(text), ":")
	read := Identity{idSource(strings.ToLower(strings.TrimSpace(where))), strings.TrimSpace(name)}
	named := read.idSource == inHeader || read.idSource == inQuery || read.idSource == inCookie
	if (named && read.name != "") || (read.idSource == inIP && read.name == "") {
		*i = read
		return nil
	}
	return errors.New("use header:NAME, query:NAME, cookie:NAME or ip")
}

var secretName = regexp.MustCompile(`(?i)auth|bearer|cookie|cred|jwt|key|pass|secret|sess|sid|sig|ticket|token`)

// namer turns requests into client ids.
type namer struct {
	Identity
	secret bool
	// salt is new for each run, so that a hash in a recording cannot be checked against guesses.
	salt string
}

func newNamer(identity Identity) namer {
	return namer{identity, identity.idSource == inCookie || secretName.MatchString(identity.name), rand.Text()}
}

// id returns the client's id, and whether that is only its address.
func (n namer) id(r *http.Request) (id string, isAddress bool) {
	switch n.idSource {
	case inHeader:
		id = r.Header.Get(n.name)
	case inQuery:
		id = r.URL.Query().Get(n.name)
	case inCookie:
		if cookie, err := r.Cookie(n.name); err == nil {
			id = cookie.Value
		}
	}
	switch {
	case id == "":
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		return host, true
	case n.secret || len(id) > maxID:
		return digest(n.salt + id), false
	}
	// A part of the request would keep all of it in memory, credentials too.
	return strings.Clone(id), false
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "#" + hex.EncodeToString(sum[:8])
}

// browsers are in the order to try them, because each also claims to be those after it.
var browsers = []struct{ mark, name string }{
	{"Edg", "Edge"}, {"OPR/", "Opera"}, {"Firefox/", "Firefox"}, {"Chrome/", "Chrome"}, {"Safari/", "Safari"},
}

// cohortOf is the cohort that a client declares, or else its browser or the first product in its User-Agent.
func cohortOf(r *http.Request) string {
	agent := r.UserAgent()
	product, _, _ := strings.Cut(agent, "/")
	product, _, _ = strings.Cut(product, " ")
	if product == "Mozilla" {
		for _, browser := range browsers {
			if strings.Contains(agent, browser.mark) {
				product = browser.name
				break
			}
		}
	}
	cohort := cmp.Or(r.Header.Get(flagset.HeaderCohort), product, "unknown")
	return strings.ToValidUTF8(cohort[:min(len(cohort), maxCohort)], "")
}

// cursorOf also looks in the query, where clients that cannot set a header put it.
func cursorOf(r *http.Request) string {
	cursor := r.Header.Get("Last-Event-ID")
	if cursor == "" && r.URL.RawQuery != "" {
		query := r.URL.Query()
		cursor = cmp.Or(query.Get("cursor"), query.Get("lastEventId"), query.Get("lastEventID"), query.Get("last_event_id"))
	}
	return strings.Clone(shortCursor(cursor))
}

func shortCursor(cursor string) string {
	if len(cursor) > maxCursor {
		return digest(cursor)
	}
	return cursor
}
