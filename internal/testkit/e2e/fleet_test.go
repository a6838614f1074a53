package e2e

import (
	"net/http"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

func publishToNchan(t *testing.T, nchan, message string) {
	t.Helper()
	response, err := http.Post("http://"+nchan+"/pub", "text/plain", strings.NewReader(message))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
}

func holding(version string, clients int) func(view.Snapshot) bool {
	return func(s view.Snapshot) bool {
		return s.Clients.Converged == clients && s.Clients.Streaming == clients && s.Clients.Reference.Version == version
	}
}

// These subscribers skip the history, so only a cursor gets them one that they missed.
func TestFleetResumesAgainstNchan(t *testing.T) {
	t.Parallel()
	nchan := testkit.Nchan(t)
	fleet := start(t, "fleet", nchan+"/newest", "--version-from=json:v", "--control=0", "--profile=fixed", "--set=on_close=stop",
		"--cohort=name=resuming,clients=50", "--cohort=name=forgetful,clients=10,resume=false")
	control := fleet.Announced("control")
	watch := startJSONWatch(t, "--probe", control)
	watch.until("the fleet", func(s view.Snapshot) bool { return s.Clients.Streaming == 60 })
	publishToNchan(t, nchan, `{"v": 1}`)
	watch.until("version 1", holding("1", 60))

	post(t, control, `{"kind": "drop", "fraction": 1, "mode": "close"}`)
	watch.until("every client to stop", func(s view.Snapshot) bool { return s.Clients.Gone == 60 })
	publishToNchan(t, nchan, `{"v": 2}`)
	post(t, control, `{"kind": "profile", "profile": "fixed"}`) // starts them again
	s := watch.until("the missed version", func(s view.Snapshot) bool {
		return s.Clients.Streaming == 60 && s.Clients.Reference.Version == "2" && s.Clients.Converged >= 50
	})
	if s.Clients.Behind != 10 || s.Clients.Worst[0].Cohort != "forgetful" {
		t.Errorf("clients %+v", s.Clients)
	}
}

func TestFleetStreamsFromNchanOverWebSocket(t *testing.T) {
	t.Parallel()
	nchan := testkit.Nchan(t)
	watch := startJSONWatch(t, "--stream", "ws://"+nchan+"/sub", "--clients=50", "--version-from=json:v")
	for _, version := range []string{"1", "2"} {
		publishToNchan(t, nchan, `{"v": `+version+`}`)
		watch.until("version "+version, holding(version, 50))
	}
}

// It needs both cores, and so does not run in parallel.
func TestTenThousandClientsConvergeThroughAStorm(t *testing.T) {
	testkit.Slow(t)
	const clients = 10_000
	server := start(t, "serve", "--listen=0", "--control=0", "--retry-after=1s..5s")
	control := server.Announced("control")
	fleet := start(t, "fleet", server.Announced("listen")+"/flags/stream", "--clients=10000", "--poll=/flags/poll", "--set=base=4s", "--control=0")
	watch := startJSONWatch(t, control, "--probe", fleet.Announced("control"))
	watch.until("the fleet", holding("1", clients))

	post(t, control, `{"kind": "cap", "max_streams": 6000, "for": "10m"}`)
	post(t, control, `{"kind": "drop", "fraction": 1}`)
	watch.until("shedding", func(s view.Snapshot) bool { return *s.Shed.Total > 0 })
	post(t, control, `{"kind": "publish"}`)
	s := watch.until("everyone on version 2, while the cap holds", func(s view.Snapshot) bool {
		return s.Clients.Reference.Version == "2" && s.Clients.Converged == clients && s.Clients.Polling == 4000
	})
	if s.Clients.Reference.Hash == "" || *s.Streams.Active != 6000 {
		t.Errorf("reference %+v, %d streams", s.Clients.Reference, *s.Streams.Active)
	}
	post(t, control, `{"kind": "heal"}`)
	watch.until("everyone back", holding("2", clients))
}
