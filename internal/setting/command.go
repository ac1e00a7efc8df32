package setting

import (
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/plaintext"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// programs gives, for each family that a stock program can set, the words before the interface.
var programs = []struct {
	family Family
	words  string
}{
	{Feature, "ethtool -K"},
	{LinkAttribute, "ip link set dev"},
	{Ring, "ethtool -G"},
	{Coalesce, "ethtool -C"},
	{Pause, "ethtool -A"},
	{Energy, "ethtool --set-eee"},
}

// Commands gives the shell commands that make these changes with stock tools.
// Names and values that the table rejects are left out.
func Commands(iface string, settings record.Settings) []string {
	var commands []string
	for _, p := range programs {
		var words []string
		for _, s := range valid(settings, p.family) {
			words = append(words, s.Word(), string(settings[s.Name]))
		}
		if words != nil {
			commands = append(commands, p.words+" "+plaintext.Shell(iface)+" "+strings.Join(words, " "))
		}
	}
	for _, s := range valid(settings, ASPM) {
		bit := "0"
		if settings[s.Name] == record.On {
			bit = "1"
		}
		commands = append(commands, "echo "+bit+" > "+plaintext.Shell("/sys/class/net/"+iface+"/device/link/"+s.Key))
	}
	for _, s := range valid(settings, Latency) {
		commands = append(commands, "cpupower idle-set --disable-by-latency "+string(settings[s.Name]))
	}
	return commands
}

func valid(settings record.Settings, family Family) (rows []Setting) {
	for _, s := range table {
		if v, ok := settings[s.Name]; ok && s.Family == family && s.Check(v) == nil {
			rows = append(rows, s)
		}
	}
	return rows
}
