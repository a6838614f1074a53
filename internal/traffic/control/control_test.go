package control_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"stormwatch/internal/traffic/control"
	"stormwatch/model/observe"
)

type target struct{ acted atomic.Int32 }

func (t *target) Metrics() http.Handler {
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
}

func (t *target) Act(a observe.Action) (int, error) {
	if a.Kind == observe.ActionPublish {
		return 0, fmt.Errorf("%w: a fleet cannot publish", observe.ErrUnsupported)
	}
	t.acted.Add(1)
	return a.Share().Of(10), nil
}

func (t *target) Clients(epoch, cursor string) observe.ProbePage {
	return observe.ProbePage{Epoch: epoch, Cursor: cursor + "+"}
}

func serve(t *testing.T, handler http.Handler) *url.URL {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	u, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestClientAndHandlerAgree(t *testing.T) {
	client := control.NewClient(serve(t, control.Handler(&target{}, "secret")), "secret")
	defer client.Close()
	if n, err := client.Act(t.Context(), observe.Action{Kind: observe.ActionDrop, Fraction: new(observe.Share(0.25))}); n != 3 || err != nil {
		t.Errorf("drop = %d, %v; want 3", n, err)
	}
	if _, err := client.Act(t.Context(), observe.Action{Kind: observe.ActionPublish}); !errors.Is(err, observe.ErrUnsupported) {
		t.Errorf("publish: %v, want unsupported", err)
	}
	if page, err := client.Clients(t.Context(), "e", "7"); err != nil || page.Cursor != "7+" {
		t.Errorf("page = %+v, %v", page, err)
	}
}

func TestRefusedRequestsDoNotAct(t *testing.T) {
	const drop = `{"kind": "drop", "fraction": 1}`
	for name, c := range map[string]struct {
		token, header, value, body string
		status                     int
	}{
		"no token":               {token: "secret", body: drop, status: 401},
		"wrong token":            {token: "secret", header: "Authorization", value: "Bearer guess", body: drop, status: 401},
		"a web page":             {header: "Origin", value: "https://example.com", body: drop, status: 403},
		"a page without origin":  {header: "Sec-Fetch-Site", value: "cross-site", body: drop, status: 403},
		"a rebound name":         {header: "Host", value: "example.com", body: drop, status: 403},
		"no fraction":            {body: `{"kind": "drop"}`, status: 400},
		"a misspelt field":       {body: `{"kind": "outage", "fracton": 0.1}`, status: 400},
		"two actions":            {body: drop + drop, status: 400},
		"a body past the limit":  {body: strings.Repeat(" ", 65<<10) + drop, status: 413},
		"a request that is fine": {body: drop, status: 200},
	} {
		t.Run(name, func(t *testing.T) {
			var fleet target
			address := serve(t, control.Handler(&fleet, c.token)).JoinPath("v1/actions")
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address.String(), strings.NewReader(c.body))
			if err != nil {
				t.Fatal(err)
			}
			if c.header == "Host" {
				request.Host = c.value
			} else if c.header != "" {
				request.Header.Set(c.header, c.value)
			}
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if response.StatusCode != c.status || (fleet.acted.Load() == 1) != (c.status == 200) {
				t.Errorf("status %d after %d actions, want %d", response.StatusCode, fleet.acted.Load(), c.status)
			}
		})
	}
}

func TestTokenDoesNotFollowARedirect(t *testing.T) {
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	client := control.NewClient(serve(t, http.RedirectHandler(elsewhere.String(), http.StatusTemporaryRedirect)), "secret")
	defer client.Close()
	if _, err := client.Clients(t.Context(), "", ""); err == nil || !strings.Contains(err.Error(), "307") {
		t.Errorf("error = %v", err)
	}
}

func TestOnlyLoopbackMayGoWithoutAToken(t *testing.T) {
	for address, allowed := range map[string]bool{"127.0.0.1:1": true, "localhost:1": true, "[::1]:1": true, "0.0.0.0:1": false, ":1": false} {
		if err := control.CheckAddress(address, ""); (err == nil) != allowed {
			t.Errorf("%s without a token: %v", address, err)
		}
		if err := control.CheckAddress(address, "secret"); err != nil {
			t.Errorf("%s with a token: %v", address, err)
		}
	}
}

func TestAnEndlessAnswerIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for chunk := []byte(strings.Repeat(" ", 1<<20)); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}))
	defer server.Close()
	address, _ := url.Parse(server.URL)
	if _, err := control.NewClient(address, "").Clients(t.Context(), "", ""); err == nil || !strings.Contains(err.Error(), "limit of 128 MiB") {
		t.Errorf("got %v", err)
	}
}
