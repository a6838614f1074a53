package collectors

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"stormwatch/internal/testkit"
)

func TestTheProxyInFrontOfThePodsIsReadToo(t *testing.T) {
	pages := map[string]func(live int) string{
		"haproxy": func(live int) string { return haproxyPage(1, backend{name: "z", live: live}) },
		"nginx":   func(live int) string { return fmt.Sprint("nginx_connections_writing ", live) },
		"traefik": func(live int) string { return fmt.Sprint(`traefik_open_connections{entrypoint="web"} `, live) },
	}
	for name, c := range map[string]struct {
		match   string
		proxies map[string]int
		want    string
	}{
		"the one that agrees":   {"", map[string]int{"edge": 98, "other": 4000}, "[edge:proxy pod]"},
		"another team's":        {"", map[string]int{"other": 4000}, "[pod]"},
		"two that agree":        {"", map[string]int{"edge": 98, "other": 101}, "[pod]"},
		"one within --match":    {`job!="other"`, map[string]int{"edge": 98, "other": 101}, "[edge:proxy pod]"},
		"a stranger in --match": {`job!="x"`, map[string]int{"other": 4000}, "[pod warning]"},
		"named in --match":      {`job=~"edge|app"`, map[string]int{"edge": 700, "other": 101}, "[edge:proxy pod]"},
		"two that are named":    {`job=~"(eu|us|app)"`, map[string]int{"eu": 50, "us": 50}, "[eu:proxy pod us:proxy]"},
		"left out by --match":   {`job="app"`, map[string]int{"edge": 98}, "[pod]"},
	} {
		for kind, page := range pages {
			db := newTSDB(t, Config{Preset: testkit.WriteFile(t, "p.yaml", "active: open"), Match: c.match})
			for second := 0; second < 60; second += 10 {
				db.store(second, "app/pod", "up 1; open 100")
				for job, live := range c.proxies {
					db.store(second+3, job+"/"+job, "up 1; "+page(live))
				}
			}
			seen := map[string]bool{}
			for _, o := range pastOf(t, db.config, at(0), at(59)) {
				switch r := o.Reading; {
				case o.Warning != "":
					seen["warning"] = true
				case r != nil && r.Proxy:
					seen[r.Instance+":proxy"] = true
				case r != nil:
					seen[r.Instance] = true
				}
			}
			expect(t, fmt.Sprint(kind, ", ", name, slices.Sorted(maps.Keys(seen))), kind+", "+name+c.want)
		}
	}
}
