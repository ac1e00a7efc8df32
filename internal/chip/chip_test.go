package chip

import (
	"strings"
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

func TestRealtek(t *testing.T) {
	for _, c := range []struct{ logged, printed, xid, name string }{
		{"64a", "", "64a", "RTL8126A"},
		{"541", "", "541", "RTL8168h/8111h"},
		{"541", "RTL8107e", "541", "RTL8107e"},
		{"2c9", "", "2c9", "RTL8168evl/8111evl"},
		{"708", "", "708", ""},
		// The eight-digit form hides two bits.
		{"0c900880", "", "2c9", "RTL8168evl/8111evl"},
		{"0c900880", "RTL8168evl/8111evl", "2c9", "RTL8168evl/8111evl"},
		{"0c900880", "RTL8127A", "6c9", "RTL8127A"},
		{"14100880", "RTL8168h/8111h", "541", "RTL8168h/8111h"},
		{"0c000800", "RTL8168g/8111g", "4c0", "RTL8168g/8111g"},
		{"54100880", "", "541", "RTL8168h/8111h"},
		{"0c900880", "RTL8139", "", "RTL8139"},
		{"xyz", "", "", ""},
	} {
		if xid, name := Realtek(c.logged, c.printed); xid != c.xid || name != c.name {
			t.Errorf("%s %q: got %q %q, want %q %q", c.logged, c.printed, xid, name, c.xid, c.name)
		}
	}
}

func TestEveryModelKnowsItsOwnName(t *testing.T) {
	for _, m := range models {
		found, _, ok := InText(m.Name + " Ethernet")
		if !ok || found.Name != m.Name || m.Driver != "" && !IsDriver(m.Driver) {
			t.Errorf("%s was taken for %q, or its driver is unknown", m.Name, found.Name)
		}
		for id := range strings.FieldsSeq(m.ids) {
			if found, _ := ByID(id); found.Name != m.Name {
				t.Errorf("%s belongs to both %s and %s", id, m.Name, found.Name)
			}
		}
	}
}

func TestPortSpeed(t *testing.T) {
	for _, c := range []struct {
		device record.Device
		want   record.Rate
	}{
		{record.Device{Driver: "r8169"}, 0},
		{record.Device{Driver: "r8169", Chip: "RTL8106e"}, 100 * record.Mbit},
		{record.Device{Driver: "r8169", Bus: record.Bus{ID: "10ec:8125"}}, 2.5 * record.Gbit},
		{record.Device{Chip: "Killer E3100 2.5 Gigabit Ethernet Controller"}, 2.5 * record.Gbit},
		{record.Device{Driver: "ixgbe", Link: record.Link{Supported: record.Gbit}}, record.Gbit},
	} {
		if got := PortSpeed(&c.device); got != c.want {
			t.Errorf("%+v: got %v", c.device, got)
		}
	}
}
