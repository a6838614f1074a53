package scrape

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/collectors/internal/suggest"
)

const (
	// A page has no past, so a search reads up to surveyPages of them surveyReads times, to see what moves.
	surveyPages, surveyReads = 5, 5
	surveyStep               = 400 * time.Millisecond
)

// Pages searches the metrics URLs of a pool.
type Pages struct{ Pool *discovery.Pool }

func (ps Pages) scraper(m *discovery.Member) *Scraper { return ps.Pool.Open(m).(*Scraper) }

// Recognises reports whether any page is of a known server. Its error is set when none could be read.
func (ps Pages) Recognises(ctx context.Context) (bool, error) {
	defer ps.Pool.Close()
	members, _ := ps.Pool.List(ctx)
	err, read := errors.New("no page could be read"), func(m *discovery.Member) error {
		ctx, cancel := context.WithTimeout(ctx, ps.Pool.Timeout)
		defer cancel()
		_, err := ps.scraper(m).Read(ctx, time.Now)
		return err
	}
	// The first page usually settles it, which spares the others a read.
	for _, some := range [][]*discovery.Member{members[:min(1, len(members))], members[min(1, len(members)):]} {
		for _, outcome := range discovery.Each(some, read) {
			if _, unrecognised := errors.AsType[unrecognisedError](outcome); unrecognised {
				err = nil
			} else if outcome == nil {
				return true, nil
			}
		}
	}
	return false, err
}

// Search looks for series that behave like open streams.
func (ps Pages) Search(ctx context.Context) (suggest.Result, error) {
	defer ps.Pool.Close()
	members, _ := ps.Pool.List(ctx)
	if len(members) == 0 {
		return suggest.Result{}, nil
	}
	survey, presets := ps.survey(ctx, members[:min(len(members), surveyPages)]), ps.scraper(members[0]).extractor.Unasked()
	result := suggest.Result{Candidates: suggest.Rank(survey, presets), Versions: survey.Versions(), Step: ps.Pool.Every}
	candidates := result.Candidates
	result.Latest = func(ctx context.Context) []float64 { return ps.totals(ctx, members, candidates) }
	for i, total := range result.Latest(ctx) {
		candidates[i].History = []float64{total}
	}
	if len(members) > surveyPages {
		result.Notes = []string{fmt.Sprintf("The search read the first %d of %d pages. The values are of all of them.", surveyPages, len(members))}
	}
	return result, ctx.Err()
}

// pages reads some members. One that cannot be read has no frame.
func (ps Pages) pages(ctx context.Context, members []*discovery.Member, w Wanted) []Page {
	return discovery.Each(members, func(m *discovery.Member) Page {
		ctx, cancel := context.WithTimeout(ctx, ps.Pool.Timeout)
		defer cancel()
		s := ps.scraper(m)
		p, _ := s.page(ctx, w) // an inspection tells why
		s.scope.narrow(p.Frame, s.Labels())
		return p
	})
}

func (ps Pages) survey(ctx context.Context, members []*discovery.Member) suggest.Survey {
	survey, index := suggest.Survey{Types: map[string]string{}}, map[string]int{}
	for read := range surveyReads {
		if read > 0 {
			source.Sleep(ctx, surveyStep)
		}
		for i, p := range ps.pages(ctx, members, Wanted{Others: true}) {
			for family, samples := range p.Frame {
				survey.Types[family] = p.Types[family]
				for _, each := range samples {
					key := members[i].Name + " " + each.Series()
					if _, found := index[key]; !found {
						index[key] = len(survey.Series)
						survey.Series = append(survey.Series, suggest.Series{
							Name: family, Labels: each.Labels, Instance: members[i].Name + " " + each.Labels.Get("instance"), Values: suggest.Unknown(surveyReads),
						})
					}
					if each.Finite() {
						survey.Series[index[key]].Values[read] = each.Value
					}
				}
			}
		}
	}
	return survey
}

// totals returns each candidate's streams over all pages that answer, or NaN when none has them.
func (ps Pages) totals(ctx context.Context, members []*discovery.Member, candidates []suggest.Candidate) []float64 {
	defer ps.Pool.Close()
	var all series.Selector
	for _, c := range candidates {
		all = append(all, c.Active...)
	}
	totals := suggest.Unknown(len(candidates))
	if len(all) == 0 {
		return totals
	}
	for _, p := range ps.pages(ctx, members, Want(all)) {
		for i, c := range candidates {
			for _, each := range slices.DeleteFunc(c.Active.Pick(p.Frame), func(s series.Sample) bool { return !c.Match.Accept(s.Labels) || math.IsInf(s.Value, 0) }) {
				suggest.Add(totals[i:i+1], []float64{each.Value}, false)
			}
		}
	}
	return totals
}
