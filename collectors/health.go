package collectors

import (
	"context"
	"io"
	"net/http"
	"time"

	"stormwatch/model/observe"
)

func (s setup) health() (source, error) {
	d, err := s.directory("--health", s.Health, "", s.access.withoutCredentials())
	if err != nil {
		return nil, err
	}
	for _, a := range d.addresses {
		// The page that a redirect leads to, often a login, would answer 200 for a server that is down.
		a.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return &pool{d, func(m *member) memberReader { return healthCheck{m.endpoint, d.timeout} }}, nil
}

// healthCheck asks what a load balancer would. Any status is an answer, so it never backs off.
type healthCheck struct {
	endpoint
	timeout time.Duration
}

func (h healthCheck) read(ctx context.Context, now func() time.Time) (found, error) {
	health := &observe.Health{}
	result := found{observations: []observe.Observation{{At: now(), Health: health}}}
	response, err := h.send(ctx, http.Header{"Connection": {"close"}})
	if err != nil {
		health.Error = explain(err, h.timeout)
		return result, err
	}
	defer response.Body.Close()
	if response.ContentLength > 0 {
		_, _ = io.CopyN(io.Discard, response.Body, maxLineBytes) // only so that the connection can be used again
	}
	if health.Status = response.StatusCode; health.Status/100 != 2 {
		result.warnings = []string{statusText(health.Status)}
	}
	return result, nil
}
