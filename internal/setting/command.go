package setting

import (
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/plaintext"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Call is one run of a stock program. No part of it needs quoting.
type Call struct {
	Program string
	// Before and After are the words on either side of the interface's name.
	Before, After string
	NeedsUp       bool
}

// programs gives the program for each family that has one.
var programs = []struct {
	family          Family
	program, before string
}{
	{Feature, "ethtool", "-K"},
	{LinkAttribute, "ip", "link set dev"},
	{Ring, "ethtool", "-G"},
	{Coalesce, "ethtool", "-C"},
	{Pause, "ethtool", "-A"},
	{Energy, "ethtool", "--set-eee"},
}

// Calls gives the runs of ethtool and ip that make these changes. Names and
// values that the table rejects are left out.
func Calls(settings record.Settings) []Call {
	var calls []Call
	for _, p := range programs {
		call := Call{Program: p.program, Before: p.before}
		var words []string
		for _, s := range valid(settings, p.family) {
			words = append(words, s.Word(), string(settings[s.Name]))
			call.NeedsUp = call.NeedsUp || s.NeedsUp
		}
		if call.After = strings.Join(words, " "); words != nil {
			calls = append(calls, call)
		}
	}
	return calls
}

// Write is a value for a file below /sys/class/net/INTERFACE.
type Write struct{ File, Value string }

// Writes gives the changes that are made through sysfs, in the order to make them.
func Writes(settings record.Settings) []Write {
	var writes []Write
	for _, s := range valid(settings, ASPM) {
		bit := "0"
		if settings[s.Name] == record.On {
			bit = "1"
		}
		writes = append(writes, Write{"device/link/" + s.Key, bit})
	}
	return writes
}

// Commands gives the shell commands that make these changes with stock tools.
// Names and values that the table rejects are left out.
func Commands(iface string, settings record.Settings) []string {
	var commands []string
	for _, c := range Calls(settings) {
		commands = append(commands, c.Program+" "+c.Before+" "+plaintext.Shell(iface)+" "+c.After)
	}
	for _, w := range Writes(settings) {
		commands = append(commands, "echo "+w.Value+" > "+plaintext.Shell("/sys/class/net/"+iface+"/"+w.File))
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
