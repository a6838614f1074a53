package deepcopy

import (
	"reflect"
	"time"
)

// reference is a pointer, slice, map or interface within a value.
type reference struct {
	offset uintptr
	kind   reflect.Type
}

// layouts remembers where each type has its references.
type layouts map[reflect.Type][]reference

func (l layouts) of(t reflect.Type) []reference {
	references, known := l[t]
	if known {
		return references
	}
	within := func(offset uintptr, part reflect.Type) {
		for _, r := range l.of(part) {
			references = append(references, reference{offset + r.offset, r.kind})
		}
	}
	switch kind := t.Kind(); {
	case shared(t):
	case kind == reflect.Struct:
		for field := range t.Fields() {
			within(field.Offset, field.Type)
		}
	case kind == reflect.Array:
		for i := range uintptr(t.Len()) {
			within(i*t.Elem().Size(), t.Elem())
		}
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map, kind == reflect.Interface:
		references = []reference{{0, t}}
	}
	l[t] = references
	return references
}

// shared reports whether values of a type never change, and are compared by what they point at.
func shared(t reflect.Type) bool {
	return t == reflect.TypeFor[*time.Location]() || t == reflect.TypeFor[error]() || t.PkgPath() == "unique"
}
