package view

import "stormwatch/model/internal/text"

// Range is a count that is not known exactly. The truth is expected to lie from Low to High. Where clients
// are counted one by one, all three are equal.
type Range struct {
	Low      int64 `json:"low"`
	Estimate int64 `json:"estimate"`
	High     int64 `json:"high"`
}

// String words it as a count of missing clients: "88 missing (71 to 104)", or "88 missing" when it is exact.
func (r Range) String() string {
	if r.Low == r.High {
		return text.Count(r.Estimate) + " missing"
	}
	return text.Count(r.Estimate) + " missing (" + text.Count(r.Low) + " to " + text.Count(r.High) + ")"
}
