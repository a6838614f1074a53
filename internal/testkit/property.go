package testkit

import (
	"flag"
	"os"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var seedOnce sync.Once

// Property checks a property on the same cases in every run. RAPID_SEED=0 draws new ones.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	seedOnce.Do(func() {
		if seed := flag.Lookup("rapid.seed").Value; os.Getenv("RAPID_SEED") == "" && seed.String() == "0" {
			_ = seed.Set("1") // it is a number
		}
	})
	rapid.Check(t, property)
}
