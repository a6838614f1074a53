package model

import "stormwatch/model/view"

// Missing words a count of missing clients: "88 missing (71 to 104)", or "88 missing" when it is exact.
func Missing(r view.Range) string {
	if r.Low == r.High {
		return Count(r.Estimate) + " missing"
	}
	return Count(r.Estimate) + " missing (" + Count(r.Low) + " to " + Count(r.High) + ")"
}
