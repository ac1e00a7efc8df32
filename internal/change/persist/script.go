package persist

import (
	"fmt"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/setting"
)

// script writes a hook for a program that runs it whenever any interface has
// come up. The prologue must leave that interface's name in $up. A port is
// often brought up only as part of its bridge, bond or VLAN, so those count too.
// The hook always succeeds: a failure would make ifup give up on the interface.
func (p *planner) script(name, prologue string) File {
	var b strings.Builder
	fmt.Fprintf(&b, `#!/bin/sh
%s%s
for dir in /sys/class/net/*; do
	nic=${dir##*/}
	[ "$nic" = "$up" ] || [ -e "$dir/master" ] || [ -e "$dir/upper_$up" ] || continue
	%s || continue
`, banner, prologue, p.scriptMatch())
	for _, c := range setting.Calls(p.Settings) {
		fmt.Fprintf(&b, "\t%s %s \"$nic\" %s\n", p.program(c.Program), c.Before, c.After)
	}
	for _, w := range setting.Writes(p.Settings) {
		fmt.Fprintf(&b, "\techo %s >\"$dir/%s\"\n", w.Value, w.File)
	}
	b.WriteString("done\nexit 0\n")
	return File{Path: name, Mode: 0o755, Text: b.String()}
}

func (p *planner) scriptMatch() string {
	switch n := p.NIC; {
	case n.PermanentMAC != "":
		// Asking only hardware keeps this quick on a host with hundreds of guests' ports.
		return fmt.Sprintf(`[ -e "$dir/device" ] && [ "$(%s -P "$nic" 2>/dev/null)" = "Permanent address: %s" ]`, p.program("ethtool"), n.PermanentMAC)
	case n.BusAddress != "":
		return fmt.Sprintf(`readlink -f "$dir" | grep -qF /%s/`, n.BusAddress)
	default:
		return fmt.Sprintf(`[ "$nic" = %s ]`, n.Name)
	}
}
