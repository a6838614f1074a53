package identity

import (
	"cmp"
	"strings"
)

const maxCohort = 40

// browsers are in the order to try them, because each also claims to be those after it.
var browsers = []struct{ mark, name string }{
	{"Edg", "Edge"}, {"OPR/", "Opera"}, {"Firefox/", "Firefox"}, {"Chrome/", "Chrome"}, {"Safari/", "Safari"},
}

// Cohort is the cohort that a client declares, or else its browser or the first product in its User-Agent.
// The result may share memory with the arguments.
func Cohort(declared, userAgent string) string {
	product, _, _ := strings.Cut(userAgent, "/")
	product, _, _ = strings.Cut(product, " ")
	if product == "Mozilla" {
		for _, browser := range browsers {
			if strings.Contains(userAgent, browser.mark) {
				product = browser.name
				break
			}
		}
	}
	cohort := cmp.Or(declared, product, "unknown")
	return strings.ToValidUTF8(cohort[:min(len(cohort), maxCohort)], "")
}
