package view

// Logged is what an access log shows of single clients.
type Logged struct {
	// Refusals counts the attempts that got no stream since the run began, the commonest status first.
	Refusals []StatusCount `json:"refusals"`
	// Lost counts the clients that were cut off or refused in the losses that still matter, and Back those of
	// them that a later line shows with a stream. Retrying clients were refused, and are due to try again.
	Lost     int64 `json:"lost"`
	Back     int64 `json:"back"`
	Retrying int64 `json:"retrying"`
	// LastAnswers counts the lost clients that got a status once and have no later line, the commonest status first.
	// Such a client gave up, left, or has a stream that is still open.
	LastAnswers []StatusCount `json:"last_answers"`
	// ZoneUnknown is set when the log's times name no zone, so that every time of the run is as the log wrote it.
	ZoneUnknown bool `json:"zone_unknown,omitempty"`
}

// StatusCount is how many got one HTTP status. Status is 0 for an attempt that got no answer.
type StatusCount struct {
	Status int   `json:"status"`
	Count  int64 `json:"count"`
}

// Zone is the word to print after a time of the run.
func (s *Snapshot) Zone() string {
	if s.Logged != nil && s.Logged.ZoneUnknown {
		return "log time"
	}
	return "UTC"
}
