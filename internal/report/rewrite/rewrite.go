// Package rewrite changes every string inside a value. Masking and cleaning
// both use it, so that a field added to a run cannot be forgotten by either.
package rewrite

import (
	"reflect"
	"slices"
	"strings"
)

// Strings returns a deep copy of v with change applied to each string, map
// keys included, in an order that is the same on every call.
func Strings[T any](v T, change func(string) string) T {
	walk(reflect.ValueOf(&v).Elem(), change)
	return v
}

// walk is handed a settable shallow copy, and replaces what that shares with the original.
func walk(v reflect.Value, change func(string) string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(change(v.String()))
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				walk(v.Field(i), change)
			}
		}
	case reflect.Pointer:
		if !v.IsNil() {
			v.Set(copyOf(v.Elem(), change).Addr())
		}
	case reflect.Slice:
		if !v.IsNil() {
			fresh := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
			reflect.Copy(fresh, v)
			for i := range fresh.Len() {
				walk(fresh.Index(i), change)
			}
			v.Set(fresh)
		}
	case reflect.Map:
		if !v.IsNil() {
			fresh := reflect.MakeMapWithSize(v.Type(), v.Len())
			keys := v.MapKeys()
			slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
			for _, key := range keys {
				fresh.SetMapIndex(copyOf(key, change), copyOf(v.MapIndex(key), change))
			}
			v.Set(fresh)
		}
	}
}

func copyOf(v reflect.Value, change func(string) string) reflect.Value {
	fresh := reflect.New(v.Type()).Elem()
	fresh.Set(v)
	walk(fresh, change)
	return fresh
}
