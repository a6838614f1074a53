package e2e

import (
	"fmt"
	"os"
	"testing"

	"stormwatch/internal/testkit"
)

type footprint struct{ files, residentKB int }

func footprintOf(t *testing.T, p *testkit.Process) (f footprint) {
	t.Helper()
	dir := fmt.Sprint("/proc/", p.Cmd.Process.Pid)
	files, err := os.ReadDir(dir + "/fd")
	if err != nil {
		t.Fatal(err)
	}
	memory, err := os.ReadFile(dir + "/statm")
	if err != nil {
		t.Fatal(err)
	}
	var size, resident int
	if _, err := fmt.Sscan(string(memory), &size, &resident); err != nil {
		t.Fatal(err)
	}
	return footprint{len(files), resident * os.Getpagesize() / 1024}
}

// A leak of one goroutine or half a kilobyte per reconnect would add more than the allowance.
func TestHundredStormsLeaveMemoryAndFilesFlat(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	const warm, storms, allowanceKB = 30, 100, 16 << 10
	server := start(t, "serve", "--listen=0", "--control=0")
	fleet := start(t, "fleet", server.Announced("listen")+"/flags/stream", "--clients=500", "--control=0", "--set=reset_after=1s")
	control := server.Announced("control")
	watch := startOnTerminal(t, 120, 40, "watch", control, "--probe", fleet.Announced("control"), "--server-control", control,
		"--interval=250ms", "--allow-actions")
	processes := map[string]*testkit.Process{"serve": server, "fleet": fleet, "watch": watch.Process}
	before := map[string]footprint{}

	watch.await(`STEADY`, `500 streams`)
	for storm := 1; storm <= storms; storm++ {
		watch.press("d")
		watch.await(`(?i)y\W+(confirm|drop)`)
		watch.press("y")
		watch.await(fmt.Sprintf(`storm %d:`, storm))
		watch.press("p")
		watch.await(fmt.Sprintf(`STEADY.* 500 clients on version %d\b`, storm+1))
		for name, p := range processes {
			switch now := footprintOf(t, p); storm {
			case warm:
				before[name] = now
			case storms:
				t.Logf("%s: %+v after %d storms, %+v after %d", name, before[name], warm, now, storms)
				if now.files > before[name].files+4 || now.residentKB > before[name].residentKB+allowanceKB {
					t.Errorf("%s grew", name)
				}
			}
		}
	}
}
