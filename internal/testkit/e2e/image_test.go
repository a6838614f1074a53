package e2e

import (
	"bytes"
	"os"
	"testing"
)

// The container image holds little but the binary.
func TestTheBinaryHasItsOwnTimeZones(t *testing.T) {
	t.Parallel()
	program, err := os.ReadFile(binary)
	if err != nil || !bytes.Contains(program, []byte("Antarctica/Troll")) {
		t.Errorf("no time zones are built in: %v", err)
	}
}
