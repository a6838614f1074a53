package collectors

import (
	"context"
	"io"
	"net/http"
	"time"

	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/scrape"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

func (s setup) health() (source.Source, error) {
	d, err := s.directory("--health", s.Health, "", s.access.WithoutCredentials())
	if err != nil {
		return nil, err
	}
	for _, a := range d.Addresses {
		// The page that a redirect leads to, often a login, would answer 200 for a server that is down.
		a.Client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return &discovery.Pool{Directory: d, Open: func(m *discovery.Member) discovery.MemberReader { return healthCheck{m.Endpoint, d.Timeout} }}, nil
}

// healthCheck asks what a load balancer would. Any status is an answer, so it never backs off.
type healthCheck struct {
	fetch.Endpoint
	timeout time.Duration
}

func (h healthCheck) Read(ctx context.Context, now func() time.Time) (source.Result, error) {
	health := &observe.Health{}
	result := source.Result{Observations: []observe.Observation{{At: now(), Health: health}}}
	response, err := h.Send(ctx, http.Header{"Connection": {"close"}})
	if err != nil {
		health.Error = fetch.Explain(err, h.timeout)
		return result, err
	}
	defer response.Body.Close()
	if response.ContentLength > 0 {
		_, _ = io.CopyN(io.Discard, response.Body, scrape.MaxLineBytes) // only so that the connection can be used again
	}
	if health.Status = response.StatusCode; health.Status/100 != 2 {
		result.Warnings = []string{fetch.StatusText(health.Status)}
	}
	return result, nil
}

func (h healthCheck) Inspect(ctx context.Context) ([]source.Inspection, error) {
	result, err := h.Read(ctx, time.Now)
	status := result.Observations[0].Health.Status
	return []source.Inspection{{Kind: "health, " + fetch.StatusText(status), Unusable: status/100 != 2}}, err
}
