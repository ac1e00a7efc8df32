package record

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// SettingName is a kernel feature name, or another name in the table of settings.
type SettingName string

// Value is a setting's value: On, Off or a decimal number.
type Value string

// The values of a switch.
const (
	On  Value = "on"
	Off Value = "off"
)

// Switch is On or Off.
func Switch(on bool) Value {
	if on {
		return On
	}
	return Off
}

// Number is the value of a numeric setting.
func Number[N ~int | ~uint32](n N) Value { return Value(strconv.FormatInt(int64(n), 10)) }

// Int reads a numeric value.
func (v Value) Int() (int, bool) {
	n, err := strconv.Atoi(string(v))
	return n, err == nil
}

// Settings maps settings to values.
type Settings map[SettingName]Value

// Names lists the settings in alphabetical order.
func (s Settings) Names() []SettingName { return slices.Sorted(maps.Keys(s)) }

// With is a copy of s in which other's values win.
func (s Settings) With(other Settings) Settings {
	merged := Settings{}
	maps.Copy(merged, s)
	maps.Copy(merged, other)
	return merged
}

// ChangedFrom is the part of s that differs from before.
func (s Settings) ChangedFrom(before Settings) Settings {
	changed := Settings{}
	for name, value := range s {
		if before[name] != value {
			changed[name] = value
		}
	}
	return changed
}

// String gives "name=value" pairs in alphabetical order.
func (s Settings) String() string {
	var pairs []string
	for _, name := range s.Names() {
		pairs = append(pairs, string(name)+"="+string(s[name]))
	}
	return strings.Join(pairs, " ")
}
