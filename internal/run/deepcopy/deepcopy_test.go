package deepcopy

import (
	"io"
	"reflect"
	"testing"
	"time"
	"unique"
)

type node struct {
	n          int
	prev, next *node
}

type tangle struct {
	field      *int
	element    *node
	n          int
	nodes, end []node
	byNode     map[*node][]int
	sameMap    map[*node][]int
	set        map[string]struct{}
	held       [2]any
	at         time.Time
	err        error
	name       unique.Handle[string]
	none       []int
	empty      []int
}

func newTangle() *tangle {
	v := &tangle{n: 1, nodes: make([]node, 3, 5), at: time.Unix(1, 0), err: io.EOF, name: unique.Make("a"), empty: []int{}, set: map[string]struct{}{"a": {}}}
	v.nodes[0].next, v.nodes[1].prev = &v.nodes[1], &v.nodes[0]
	v.field, v.element, v.end = &v.n, &v.nodes[1], v.nodes[2:]
	v.byNode = map[*node][]int{v.element: {7}}
	v.sameMap, v.held = v.byNode, [2]any{v, node{next: v.element}}
	return v
}

func TestACopyHasTheSameShapeAndSharesNothingThatCanChange(t *testing.T) {
	original := newTangle()
	c, _ := Of(original)
	original.n, original.nodes[1].n, original.byNode[original.element][0] = -1, -1, -1
	clear(original.set)
	c.sameMap[nil] = nil
	for what, holds := range map[string]bool{
		"values":                   c.n == 1 && c.nodes[1].n == 0 && len(c.set) == 1 && len(original.byNode) == 1,
		"a pointer to a field":     c.field == &c.n,
		"a pointer into a slice":   c.element == &c.nodes[1] && c.element.prev.next == c.element,
		"slices of one array":      &c.end[0] == &c.nodes[2] && len(c.end) == 1 && cap(c.nodes) == 5,
		"a pointer as a key":       reflect.DeepEqual(c.byNode[c.element], []int{7}),
		"one map in two places":    len(c.byNode) == 2,
		"what an interface holds":  c.held[0] == c && c.held[1] == node{next: c.element},
		"what goes by identity":    c.at.Location() == time.Local && c.err == original.err && c.name == unique.Make("a"), //nolint:errorlint // identity is the point
		"nil apart from emptiness": c.none == nil && c.empty != nil,
	} {
		if !holds {
			t.Errorf("%s did not carry over", what)
		}
	}
}

func TestALongListIsCopiedAndWeighed(t *testing.T) {
	const length = 50_000
	var first *node
	for n := range length {
		first = &node{n: n, next: first}
	}
	c, bytes := Of(first)
	for ; first != nil; first, c = first.next, c.next {
		if c == first || c.n != first.n {
			t.Fatalf("node %d is shared or differs", first.n)
		}
	}
	if want := length * int(reflect.TypeFor[node]().Size()); bytes != want {
		t.Errorf("%d bytes, want %d", bytes, want)
	}
}
