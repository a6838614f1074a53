package source

import (
	"fmt"
	"sync"
)

// Names keeps the names of sources apart.
type Names struct {
	mu    sync.Mutex
	taken map[string]bool
}

// Claim returns wish, numbered if it is taken.
func (n *Names) Claim(wish string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	name := wish
	for i := 2; n.taken[name]; i++ {
		name = fmt.Sprintf("%s #%d", wish, i)
	}
	if n.taken == nil {
		n.taken = map[string]bool{}
	}
	n.taken[name] = true
	return name
}

// Release frees a name.
func (n *Names) Release(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.taken, name)
}
