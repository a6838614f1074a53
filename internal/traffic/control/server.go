// Package control is the API of a control port, both ends: actions in, client reports and metrics out.
package control

import (
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"stormwatch/model/observe"
)

// TokenVariable is the environment variable that holds the token, at both ends.
const TokenVariable = "STORMWATCH_TOKEN"

const (
	actionsPath    = "/v1/actions"
	clientsPath    = "/v1/clients"
	maxActionBytes = 64 << 10
)

// Target is what a control port drives: a server, a fleet or a tap.
type Target interface {
	// Act carries out a valid action and returns how many streams or clients it hit. It wraps
	// observe.ErrUnsupported for a kind that it does not have.
	Act(observe.Action) (affected int, err error)
	// Metrics serves GET /metrics.
	Metrics() http.Handler
}

// Probe is a Target that also reports on clients.
type Probe interface {
	Clients(epoch, cursor string) observe.ProbePage
}

// PagedProbe is a Probe that can cut its answer at a reader's limit.
type PagedProbe interface {
	Page(epoch, cursor string, limit int) observe.ProbePage
}

type actionAnswer struct {
	Affected int `json:"affected"`
}

type errorAnswer struct {
	Error string `json:"error"`
}

// Handler serves the control API for target. With a token, every route requires it.
func Handler(target Target, token string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", target.Metrics())
	mux.HandleFunc("POST /v1/actions", func(w http.ResponseWriter, r *http.Request) { act(w, r, target) })
	if probe, ok := target.(Probe); ok {
		mux.HandleFunc("GET /v1/clients", func(w http.ResponseWriter, r *http.Request) { clients(w, r.URL.Query(), probe) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case fromWebPage(r):
			answer(w, http.StatusForbidden, errorAnswer{"a control port takes no requests from web pages"})
		case token == "" && !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			// A page can point its own name at 127.0.0.1 and then counts as same-origin.
			answer(w, http.StatusForbidden, errorAnswer{"without " + TokenVariable + ", address this port as localhost or 127.0.0.1"})
		case token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			answer(w, http.StatusUnauthorized, errorAnswer{"missing or wrong token: set " + TokenVariable + " to the same value at both ends"})
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// fromWebPage passes an address typed into a browser, for which Sec-Fetch-Site is "none".
func fromWebPage(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return r.Header.Get("Origin") != "" || (site != "" && site != "none")
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// CheckAddress refuses a control address that other machines could reach without a token.
func CheckAddress(address, token string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("%w: write it like 127.0.0.1:9090", err)
	}
	if token == "" && !isLoopback(host) {
		return fmt.Errorf("other machines can reach %s: set %s, or listen on 127.0.0.1", address, TokenVariable)
	}
	return nil
}

func clients(w http.ResponseWriter, query url.Values, probe Probe) {
	epoch, cursor := query.Get("epoch"), query.Get("cursor")
	limit, err := strconv.ParseUint(cmp.Or(query.Get("limit"), "0"), 10, 31)
	switch paged, canPage := probe.(PagedProbe); {
	case err != nil:
		answer(w, http.StatusBadRequest, errorAnswer{"limit must be a count, such as 20000"})
	case canPage:
		answer(w, http.StatusOK, paged.Page(epoch, cursor, int(limit)))
	default:
		answer(w, http.StatusOK, probe.Clients(epoch, cursor))
	}
}

func act(w http.ResponseWriter, r *http.Request, target Target) {
	action, err := readAction(http.MaxBytesReader(w, r.Body, maxActionBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		answer(w, http.StatusRequestEntityTooLarge, errorAnswer{"an action may be 64 KiB at most"})
		return
	}
	affected := 0
	if err == nil {
		affected, err = target.Act(action)
	}
	switch {
	case errors.Is(err, observe.ErrUnsupported):
		answer(w, http.StatusUnprocessableEntity, errorAnswer{err.Error()})
	case err != nil:
		answer(w, http.StatusBadRequest, errorAnswer{err.Error()})
	default:
		answer(w, http.StatusOK, actionAnswer{affected})
	}
}

func readAction(body io.Reader) (observe.Action, error) {
	var action observe.Action
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&action); err != nil {
		return action, fmt.Errorf(`cannot read the action (%w): send JSON such as {"kind": "drop", "fraction": 1}`, err)
	}
	if decoder.More() {
		return action, errors.New("send one action per request")
	}
	return action, action.Validate()
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only when the caller has hung up
}
