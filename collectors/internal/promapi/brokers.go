package promapi

import (
	"slices"

	"stormwatch/collectors/internal/extract"
)

// setBrokersAside takes the series that identify servers, and drops those of brokers if any other server has been
// seen. A broker's clients are then most likely the company's own services, and must not be added to its users.
// The choice stands, or a broker would take the place of a server that is down.
func (p *Reader) setBrokersAside(found []stored) []stored {
	if !p.extractor.LeavesChoiceOfServer() {
		return found
	}
	if !p.brokersAside {
		others := slices.DeleteFunc(slices.Clone(p.extractor.Presets), func(each *extract.Preset) bool { return each.Broker })
		p.brokersAside = len(present(others, found)) > 0
	}
	if !p.brokersAside {
		return found
	}
	wanted := map[string]bool{}
	for _, term := range detectTerms(p.candidates()) {
		wanted[term.Family] = true
	}
	return slices.DeleteFunc(found, func(s stored) bool { return !wanted[s.name] })
}
