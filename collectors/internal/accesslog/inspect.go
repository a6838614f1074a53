package accesslog

import (
	"context"

	"stormwatch/collectors/internal/source"
	"stormwatch/model"
)

// inspectBytes is how much of a log an inspection reads.
const inspectBytes = 64 << 20

// Inspect reads the beginning of each file.
func (l *Log) Inspect(ctx context.Context) []source.Inspection {
	p := l.parser
	notes, err := l.readInputs(ctx, func(record) {}, inspectBytes)
	if err == nil && p.unreadable == p.lines {
		err = p.problem()
	}
	if err != nil {
		return []source.Inspection{{Source: l.name, Error: withoutPath(err).Error()}}
	}
	in := source.Inspection{
		Source: l.name, Kind: p.format().name + " access log", Notes: append(notes, p.notes()...),
		Figures: []source.Figure{{Name: "lines", Value: model.Count(p.lines)}},
	}
	if problem := p.problem(); problem != nil {
		in.Unusable, in.Notes = true, append(in.Notes, problem.Error())
		return []source.Inspection{in}
	}
	s := p.summary()
	in.Figures = append(in.Figures,
		source.Figure{Name: "attempts", Value: model.Count(s.attempts)},
		source.Figure{Name: "accepted", Value: model.Count(s.accepted)},
		source.Figure{Name: "shed", Value: model.Count(s.shed)},
	)
	return []source.Inspection{in}
}
