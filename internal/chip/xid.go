// Package chip names NIC chips from their ids, and knows a few traits of
// chips and drivers. It is pure.
package chip

import (
	"fmt"
	"strconv"
	"strings"
)

// xids is searched in order for the first entry where XID & mask == value.
var xids = []struct {
	mask   uint64
	values []uint64
	name   string
}{
	{0x7cf, []uint64{0x6c9}, "RTL8127A"},
	{0x7cf, []uint64{0x64a, 0x649}, "RTL8126A"},
	{0x7cf, []uint64{0x688, 0x689}, "RTL8125D"},
	{0x7cf, []uint64{0x641}, "RTL8125B"},
	{0x7cf, []uint64{0x609}, "RTL8125A"},
	{0x7cf, []uint64{0x54a, 0x54b}, "RTL8168fp/RTL8117"},
	{0x7cf, []uint64{0x502}, "RTL8168ep/8111ep"},
	{0x7cf, []uint64{0x541, 0x6c0}, "RTL8168h/8111h"},
	{0x7cf, []uint64{0x5c8}, "RTL8411b"},
	{0x7cf, []uint64{0x509}, "RTL8168gu/8111gu"},
	{0x7cf, []uint64{0x4c0}, "RTL8168g/8111g"},
	{0x7cf, []uint64{0x480, 0x481}, "RTL8168f/8111f"},
	{0x7cf, []uint64{0x28a, 0x28b}, "RTL8168dp/8111dp"},
	{0x7cf, []uint64{0x348, 0x349, 0x248, 0x249}, "RTL8102e"},
	{0x7cf, []uint64{0x240}, "RTL8401"},
	{0x7c8, []uint64{0x488}, "RTL8411"},
	{0x7c8, []uint64{0x2c8}, "RTL8168evl/8111evl"},
	{0x7c8, []uint64{0x2c0}, "RTL8168e/8111e"},
	{0x7c8, []uint64{0x280}, "RTL8168d/8111d"},
	{0x7c8, []uint64{0x3c8}, "RTL8168cp/8111cp"},
	{0x7c8, []uint64{0x3c0}, "RTL8168c/8111c"},
	{0x7c8, []uint64{0x380}, "RTL8168b/8111b"},
	{0x7c8, []uint64{0x448}, "RTL8106e"},
	{0x7c8, []uint64{0x440}, "RTL8402"},
	{0x7c8, []uint64{0x408}, "RTL8105e"},
	{0x7c8, []uint64{0x348, 0x248}, "RTL8102e/RTL8103e"},
	{0x7c8, []uint64{0x340}, "RTL8101e/RTL8100e"},
	{0xfc8, []uint64{0x980, 0x180}, "RTL8169sc/8110sc"},
	{0xfc8, []uint64{0x100}, "RTL8169sb/8110sb"},
	{0xfc8, []uint64{0x040}, "RTL8110s"},
	{0xfc8, []uint64{0x008}, "RTL8169s"},
}

func nameOfXID(xid uint64) string {
	for _, row := range xids {
		for _, v := range row.values {
			if xid&row.mask == v {
				return row.name
			}
		}
	}
	return ""
}

// Realtek decodes an XID as r8169 logs it into today's three digits and the
// chip's name. printed is the name beside it, if there was one; it wins, since
// the driver also knows the PCI id and newer chips. Either result may be empty.
func Realtek(logged, printed string) (xid, name string) {
	n, err := strconv.ParseUint(logged, 16, 32)
	if err != nil {
		return "", printed
	}
	if len(logged) == 8 {
		var ok bool
		if n, ok = widen(n>>20&0xfcf, printed); !ok {
			return "", printed
		}
	}
	if printed == "" {
		printed = nameOfXID(n)
	}
	return fmt.Sprintf("%03x", n), printed
}

// widen restores the two bits that most kernels masked out of the eight-digit
// form. Without a name to go by it takes the oldest chip that fits, as the
// newer ones never met such a kernel.
func widen(xid uint64, printed string) (uint64, bool) {
	const hidden = 0x600
	if xid&hidden != 0 {
		return xid, true
	}
	for _, bits := range []uint64{0, 0x200, 0x400, 0x600} {
		name := nameOfXID(xid | bits)
		if name != "" && (printed == "" || family(name) == family(printed)) {
			return xid | bits, true
		}
	}
	return 0, false
}

func family(name string) string {
	first, _, _ := strings.Cut(strings.ToLower(name), "/")
	return first
}
