package rig

import (
	"net/http"

	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/fault"
)

// standIn answers as a proxy does while no instance is up.
type standIn struct {
	whileDown policy.WhileDown
	pacing    fault.Pacing
}

func (s standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	// The drill's own health check fails at once. Left hanging, it would not see the instances return.
	case s.whileDown == policy.DownHangs && r.URL.Path != "/healthz":
		<-r.Context().Done()
	case s.whileDown == policy.DownRetries && r.Method == http.MethodGet && r.URL.Path == "/flags/stream":
		s.pacing.Retry(0).Send(w, r)
	default:
		fault.Answer{Status: s.whileDown.Status()}.Send(w, r)
	}
}
