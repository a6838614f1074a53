package collectors

import (
	"context"
	"strings"
	"time"

	"stormwatch/internal/traffic/control"
	"stormwatch/model/observe"
)

func (s setup) probes() (source, error) {
	addresses := make([]string, len(s.Probes))
	for i, address := range s.Probes {
		addresses[i] = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(address), "/"), "/v1/clients")
	}
	d, err := s.directory("--probe", addresses, "", access{})
	return &pool{d, func(m *member) memberReader {
		return &probe{client: control.NewClient(m.url, s.Token), tell: func(kind observe.ProbeKind) {
			if s.Probed != nil {
				s.Probed(m.url, kind)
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

func (p *probe) read(ctx context.Context, now func() time.Time) (found, error) {
	sent := now()
	page, err := p.client.Clients(ctx, p.epoch, p.cursor)
	if err != nil {
		return found{}, err
	}
	at := now()
	if page.Epoch != p.epoch {
		p.tell(page.Kind)
	}
	p.epoch, p.cursor = page.Epoch, page.Cursor
	page.RoundTrip = observe.Millis(at.UnixMilli() - sent.UnixMilli())
	return found{observations: []observe.Observation{{At: at, Probe: page}}}, nil
}

func (p *probe) Close() error {
	p.tell("")
	p.client.Close()
	return nil
}
