package diagnose_test

import (
	"strings"
	"testing"

	"stormwatch/internal/judge/diagnose"
)

func TestAdviceForStrandedClientsFitsTheStatusAndItsSender(t *testing.T) {
	for name, c := range map[string]struct {
		seen       diagnose.Stranding
		has, lacks string
	}{
		"a 502":            {diagnose.Stranding{Status: 502}, "have the proxy answer 200", "shed"},
		"a proxy's 503":    {diagnose.Stranding{Status: 503, Sender: diagnose.SenderProxy}, "have the proxy answer 200", "shed"},
		"the server's 503": {diagnose.Stranding{Status: 503, Sender: diagnose.SenderServer}, "have the server shed with 200", "proxy"},
		"anyone's 503":     {diagnose.Stranding{Status: 503}, "the server or a proxy", "shed"},
		"a WebSocket":      {diagnose.Stranding{Status: 502, NotSSE: true}, "retry a 502", "retry:"},
		"an expired token": {diagnose.Stranding{Status: 401}, "new token", "retry:"},
		"a wrong route":    {diagnose.Stranding{Status: 404}, "why they got a 404", "retry:"},
		"a login page":     {diagnose.Stranding{Status: 200}, "login page", "retry:"},
		"a clean close":    {diagnose.Stranding{CleanClose: true}, "after a clean close", "retry:"},
		"nothing known":    {diagnose.Stranding{}, "every close and every error", "retry:"},
	} {
		if got := diagnose.StrandedAdvice(c.seen); !strings.Contains(got, c.has) || strings.Contains(got, c.lacks) {
			t.Errorf("%s: %q should have %q and not %q", name, got, c.has, c.lacks)
		}
	}
}
