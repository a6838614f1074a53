package collectors

import (
	"context"
	"strings"
	"time"

	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/source"
	"stormwatch/internal/traffic/control"
	"stormwatch/model"
	"stormwatch/model/observe"
)

func (s setup) probes() (source.Source, error) {
	addresses := make([]string, len(s.Probes))
	for i, address := range s.Probes {
		addresses[i] = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(address), "/"), "/v1/clients")
	}
	d, err := s.directory("--probe", addresses, "", fetch.Access{})
	return &discovery.Pool{Directory: d, Open: func(m *discovery.Member) discovery.MemberReader {
		return &probe{client: control.NewClient(m.URL, s.Token), tell: func(kind observe.ProbeKind) {
			if s.Probed != nil {
				s.Probed(m.URL, kind)
			}
		}}
	}}, err
}

// probe reads what a fleet or tap has seen since the last read.
type probe struct {
	client        *control.Client
	tell          func(observe.ProbeKind)
	epoch, cursor string
}

// maxPages bounds one read of a probe that is far ahead. The next read carries on.
const maxPages = 50

// Read returns the pages that it got even with an error, since the cursor has passed them.
func (p *probe) Read(ctx context.Context, now func() time.Time) (result source.Result, err error) {
	for range maxPages {
		sent := now()
		page, err := p.client.Clients(ctx, p.epoch, p.cursor)
		if err != nil {
			return result, err
		}
		at := now()
		if page.Epoch != p.epoch {
			p.tell(page.Kind)
		}
		p.epoch, p.cursor = page.Epoch, page.Cursor
		page.RoundTrip = observe.Millis(at.UnixMilli() - sent.UnixMilli())
		if result.Observations = append(result.Observations, observe.Observation{At: at, Probe: page}); !page.More {
			break
		}
	}
	return result, nil
}

func (p *probe) Close() error {
	p.tell("")
	p.client.Close()
	return nil
}

func (p *probe) Inspect(ctx context.Context) ([]source.Inspection, error) {
	page, err := p.client.Clients(ctx, "", "")
	if err != nil {
		return nil, err
	}
	clients := model.Count(len(page.Clients))
	if page.More {
		clients = "over " + clients
	}
	in := source.Inspection{Kind: string(page.Kind), Figures: []source.Figure{
		{Name: "clients", Value: clients},
		{Name: "active", Value: model.Count(page.Streams)},
		{Name: "accepted", Value: model.Count(page.Accepted)},
		{Name: "shed", Value: model.Count(page.Shed)},
	}}
	if page.Ambiguous != "" {
		in.Notes = []string{page.Ambiguous}
	}
	return []source.Inspection{in}, nil
}
