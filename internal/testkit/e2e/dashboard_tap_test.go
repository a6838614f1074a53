package e2e

import (
	"regexp"
	"testing"

	"stormwatch/internal/testkit"
)

func TestDashboardShowsATapsAddressAndItsSheds(t *testing.T) {
	t.Parallel()
	server, tap := startFront(t, "serve"), testkit.FreeAddress(t)
	term := startOnTerminal(t, 80, 24, "watch", server.control, "--tap", server.url, "--listen", tap, "--interval", "100ms", "--allow-actions")
	address := regexp.QuoteMeta(tap)
	term.await(`\A.*via http://`+address, `(?s)Point them.*`+address)

	start(t, "fleet", "http://"+tap+"/flags/stream", "--clients", "20", "--profile", "fixed", "--control", ":0")
	term.await(`20 streams`, `0/s shed`)
	term.press("o")
	term.await(`OUTAGE`)
	term.press("kly") // for 15s
	term.await(`[1-9][\d.]*/s shed by tap`, `Shed per second ─+ tap`, `fault: outage`)
}
