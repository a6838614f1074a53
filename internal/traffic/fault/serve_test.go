package fault

import (
	"net/http"
	"sync/atomic"
	"testing"

	"stormwatch/internal/policy"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

func TestServeThatStartsHalfwayThroughACloseEnds(t *testing.T) {
	r, listener := NewRegistry(policy.Limits{}), testkit.Listen(t)
	r.cutEverything(observe.DropReset) // the first half of Close, which finds no server
	var ended atomic.Bool
	go func() {
		_ = r.Serve(t.Context(), listener, http.NotFoundHandler(), nil)
		ended.Store(true)
	}()
	testkit.Eventually(t, "Serve to start", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.server != nil
	})
	r.stop()
	testkit.Eventually(t, "Serve to end", ended.Load)
}
