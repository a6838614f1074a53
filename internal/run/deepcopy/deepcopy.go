// Package deepcopy copies a value with everything that it leads to, unexported fields included, so that
// the fold can be checkpointed without a copy method that every change to it would have to keep up.
//
// Cycles, shared pointers, pointers into a struct or slice, and the capacity of slices all carry over.
// Strings, times, errors, unique handles, functions and channels are shared with the original.
package deepcopy

import (
	"cmp"
	"reflect"
	"slices"
	"unsafe"
)

// Of returns a copy of what original points at, and about how many bytes it takes. Nothing may change the
// original meanwhile.
func Of[T any](original *T) (copied *T, bytes int) {
	c := copier{layouts: layouts{}, bySpan: map[span]*block{}, maps: map[unsafe.Pointer]*mapCopy{}}
	root := c.add(unsafe.Pointer(original), reflect.TypeFor[T](), 1)
	// A list, where recursion would go as deep as a linked list is long.
	for i := 0; i < len(c.blocks); i++ { //nolint:intrange // the list grows meanwhile
		c.each(c.blocks[i].start, c.blocks[i].elem, c.blocks[i].count, c.find)
	}
	for _, b := range c.allocate() {
		c.each(b.copy, b.elem, b.count, c.redirect)
		bytes += int(b.size)
	}
	for _, m := range c.maps {
		m.fill()
	}
	return (*T)(root.copy), bytes
}

type span struct {
	start unsafe.Pointer
	size  uintptr
}

func (s span) end() uintptr { return uintptr(s.start) + s.size }

// block is what a pointer or a slice leads to. It may lie inside another.
type block struct {
	span
	elem  reflect.Type
	count int
	copy  unsafe.Pointer
}

// mapCopy has a map's entries in two blocks, because a key that holds a pointer cannot be hashed until
// that has been redirected.
type mapCopy struct {
	copy         reflect.Value
	keys, values *block
}

func (m *mapCopy) fill() {
	keys, values := reflect.SliceAt(m.keys.elem, m.keys.copy, m.keys.count), reflect.SliceAt(m.values.elem, m.values.copy, m.values.count)
	for i := range m.keys.count {
		m.copy.SetMapIndex(keys.Index(i), values.Index(i))
	}
}

type copier struct {
	layouts layouts
	blocks  []*block
	bySpan  map[span]*block
	maps    map[unsafe.Pointer]*mapCopy
}

func (c *copier) add(start unsafe.Pointer, elem reflect.Type, count int) *block {
	s := span{start, elem.Size() * uintptr(count)}
	if s.size == 0 {
		return &block{span: s, elem: elem, count: count, copy: start}
	}
	b := c.bySpan[s]
	if b == nil {
		b = &block{span: s, elem: elem, count: count}
		c.bySpan[s], c.blocks = b, append(c.blocks, b)
	}
	return b
}

// each visits the references in count values that lie side by side.
func (c *copier) each(start unsafe.Pointer, elem reflect.Type, count int, visit func(unsafe.Pointer, reflect.Type)) {
	fields := c.layouts.of(elem)
	for i := 0; i < count && len(fields) > 0; i++ {
		for _, f := range fields {
			// Every kind of reference starts with a word that is nil when it is.
			if at := unsafe.Add(start, uintptr(i)*elem.Size()+f.offset); *(*unsafe.Pointer)(at) != nil {
				visit(at, f.kind)
			}
		}
	}
}

// length is how many values a pointer or a slice leads to.
func length(at unsafe.Pointer, t reflect.Type) int {
	if t.Kind() == reflect.Pointer {
		return 1
	}
	return cap(*(*[]struct{})(at))
}

// find notes what a reference in the original leads to.
func (c *copier) find(at unsafe.Pointer, t reflect.Type) {
	switch target := *(*unsafe.Pointer)(at); t.Kind() {
	case reflect.Interface:
		c.unboxed(at, t, c.find)
	case reflect.Map:
		if c.maps[target] != nil {
			return
		}
		m := reflect.NewAt(t, at).Elem()
		n := m.Len()
		keys, values := reflect.MakeSlice(reflect.SliceOf(t.Key()), n, n), reflect.MakeSlice(reflect.SliceOf(t.Elem()), n, n)
		for i, entry := 0, m.MapRange(); entry.Next(); i++ {
			keys.Index(i).SetIterKey(entry)
			values.Index(i).SetIterValue(entry)
		}
		c.maps[target] = &mapCopy{reflect.MakeMapWithSize(t, n), c.add(keys.UnsafePointer(), t.Key(), n), c.add(values.UnsafePointer(), t.Elem(), n)}
	default:
		c.add(target, t.Elem(), length(at, t))
	}
}

// unboxed visits the references in a copy of what an interface holds, and returns that copy.
func (c *copier) unboxed(at unsafe.Pointer, t reflect.Type, visit func(unsafe.Pointer, reflect.Type)) reflect.Value {
	held := reflect.NewAt(t, at).Elem().Elem()
	value := reflect.New(held.Type())
	value.Elem().Set(held)
	c.each(value.UnsafePointer(), held.Type(), 1, visit)
	return value.Elem()
}

// allocate gives every block a shallow copy, and returns those that lie in no other.
func (c *copier) allocate() (outermost []*block) {
	slices.SortFunc(c.blocks, func(a, b *block) int {
		return cmp.Or(cmp.Compare(uintptr(a.start), uintptr(b.start)), cmp.Compare(b.size, a.size))
	})
	var outer *block
	for _, b := range c.blocks {
		switch {
		case outer != nil && b.end() <= outer.end():
			b.copy = unsafe.Add(outer.copy, uintptr(b.start)-uintptr(outer.start))
			continue
		case b.count == 1:
			value := reflect.New(b.elem)
			value.Elem().Set(reflect.NewAt(b.elem, b.start).Elem())
			b.copy = value.UnsafePointer()
		default:
			values := reflect.MakeSlice(reflect.SliceOf(b.elem), b.count, b.count)
			reflect.Copy(values, reflect.SliceAt(b.elem, b.start, b.count))
			b.copy = values.UnsafePointer()
		}
		outer, outermost = b, append(outermost, b)
	}
	return outermost
}

// redirect makes a reference in a shallow copy lead to the copy of its target.
func (c *copier) redirect(at unsafe.Pointer, t reflect.Type) {
	switch target := (*unsafe.Pointer)(at); t.Kind() {
	case reflect.Interface:
		reflect.NewAt(t, at).Elem().Set(c.unboxed(at, t, c.redirect))
	case reflect.Map:
		reflect.NewAt(t, at).Elem().Set(c.maps[*target].copy)
	default:
		*target = c.add(*target, t.Elem(), length(at, t)).copy
	}
}
