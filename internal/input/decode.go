package input

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"stormwatch/model/observe"
)

// Unmarshaler is a type that reads itself from a node. An error that it returns is given the node's line.
type Unmarshaler interface {
	UnmarshalNode(*Node) error
}

// Decode fills the value that into points at, and leaves alone whatever the file does not set.
//
// A struct field is read from the key in its `yaml:"name"` tag, and an embedded struct's fields count as
// its own. Fields may be strings, booleans, numbers, durations, slices, maps by string, pointers, an
// [Unmarshaler], an [encoding.TextUnmarshaler], or a *Node to decode later. A pointer is set whenever its
// key is there, even with no value.
func (n *Node) Decode(into any) error { return n.DecodeKey("", into) }

// DecodeKey is [Node.Decode] for the value of a key, which its errors name.
func (n *Node) DecodeKey(key string, into any) error {
	return n.decode(reflect.ValueOf(into).Elem(), key)
}

func (n *Node) decode(v reflect.Value, key string) error {
	if n == nil {
		return nil
	}
	err := n.assign(v, key)
	if _, placed := errors.AsType[placedError](err); err == nil || placed {
		return err
	}
	if key == "" {
		return n.Errorf("%w", err)
	}
	return n.Errorf("%s: %w", key, err)
}

func (n *Node) assign(v reflect.Value, key string) error {
	switch into := v.Addr().Interface().(type) {
	case **Node:
		*into = n
		return nil
	case Unmarshaler:
		return into.UnmarshalNode(n)
	case *time.Duration:
		return n.scalar((*observe.Duration)(into).UnmarshalText)
	case encoding.TextUnmarshaler:
		return n.scalar(into.UnmarshalText)
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return n.assign(v.Elem(), key)
	case reflect.Struct:
		return n.assignStruct(v)
	case reflect.Map:
		return n.assignMap(v)
	case reflect.Slice:
		items := n.Items()
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if err := item.decode(v.Index(i), key); err != nil {
				return err
			}
		}
		return nil
	}
	return n.scalar(func(text []byte) error { return assignBasic(v, string(text)) })
}

func (n *Node) scalar(set func([]byte) error) error {
	text, err := n.Text()
	if err != nil {
		return err
	}
	if n.Empty() {
		return errors.New("no value is given: write one, or remove the key")
	}
	return set([]byte(text))
}

func (n *Node) assignStruct(v reflect.Value) error {
	entries, err := n.Entries()
	if err != nil {
		return err
	}
	var names []string
	var fields []reflect.Value
	for _, field := range reflect.VisibleFields(v.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
			names, fields = append(names, name), append(fields, v.FieldByIndex(field.Index))
		}
	}
	for _, entry := range entries {
		i := slices.IndexFunc(names, func(name string) bool { return Key(name) == Key(entry.Name) })
		if i < 0 {
			return entry.Unknown(names)
		}
		if err := entry.Value.decode(fields[i], names[i]); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) assignMap(v reflect.Value) error {
	entries, err := n.Entries()
	if err != nil {
		return err
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, entry := range entries {
		value := reflect.New(v.Type().Elem()).Elem()
		if err := entry.Value.decode(value, entry.Name); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(entry.Name).Convert(v.Type().Key()), value)
	}
	return nil
}

func assignBasic(v reflect.Value, text string) error {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		yes := slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(text))
		if !yes && !slices.Contains([]string{"false", "no", "off"}, strings.ToLower(text)) {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		v.SetBool(yes)
	case v.CanFloat():
		number, err := Number(text)
		if err != nil {
			return err
		}
		v.SetFloat(number)
	case v.CanInt() || v.CanUint():
		return assignWhole(v, text)
	default:
		panic("input: cannot decode into " + v.Type().String())
	}
	return nil
}

func assignWhole(v reflect.Value, text string) error {
	switch number, err := whole(text); {
	case err != nil:
		return err
	case v.CanUint() && number.IsUint64() && !v.OverflowUint(number.Uint64()):
		v.SetUint(number.Uint64())
	case v.CanInt() && number.IsInt64() && !v.OverflowInt(number.Int64()):
		v.SetInt(number.Int64())
	default:
		return outOfRange(text)
	}
	return nil
}
