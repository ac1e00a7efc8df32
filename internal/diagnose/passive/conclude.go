package passive

import (
	"cmp"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/plaintext"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

const noLink = "There is no link. Check the cable, and that the interface is up."

const whatToPaste = "Paste the output of any of these, with the commands: dmesg or journalctl -k; iperf3, iperf or netperf; " +
	"ethtool, alone and with -i, -k, -S, -g, -a or --show-eee; ss -ti; nstat or /proc/net/snmp; lspci -nnvv; lsusb -t; ping; " +
	"uname -a; ip link. Screenshots and links to paste sites cannot be read."

// conclude gives the verdict, its sentence and the next command.
func conclude(run *record.Run, inquiries []*inquiry, claims []claim, r *verdict.Result) {
	pasted := run.Kind == record.KindPaste
	anyOf := func(holds func(*inquiry) bool) bool { return slices.ContainsFunc(inquiries, holds) }
	r.Verdict = verdict.Inconclusive
	switch {
	case len(claims) > 0 && claims[0].Strength == verdict.Likely:
		r.Verdict, r.Summary = verdict.Fault, claims[0].Headline
	case len(claims) > 0 && claims[0].basis != byHardware:
		r.Summary = "Something looks wrong, but nothing here settles its cause."
	case pasted && (run.Paste == nil || len(run.Paste.Recognised) == 0):
		r.Summary = "Nothing in this text was recognised."
		r.Notes, r.Next = append(r.Notes, whatToPaste), "nicsleuth inspect"
		return
	case pasted && len(claims) > 0:
		r.Summary = "This hardware has a known fault, but no tool's output here shows it at work."
	case anyOf((*inquiry).troubled):
		r.Summary = "Traffic is slow or lossy, but nothing here shows why."
	case pasted && !slices.ContainsFunc(run.Paste.Recognised, func(r record.Recognised) bool { return r.Format != record.Prose }):
		r.Summary, r.Notes = "There is no tool's output here to judge.", append(r.Notes, whatToPaste)
	case anyOf((*inquiry).unanswered):
		r.Summary = "No ping was answered, but nothing here shows why."
	case pasted && len(run.Trials) == 0 && !anyOf(func(q *inquiry) bool { return !q.down() }):
		r.Summary = noLink
	case anyOf((*inquiry).unplaced):
		r.Summary = "Whether this is slow depends on the link's speed, which is not shown."
	case pasted:
		r.Verdict, r.Summary = verdict.NoFaultFound, "Nothing in this text shows a fault."
	case len(inquiries) == 0:
		r.Summary = "There is no physical NIC here. In a container, run this on its host."
	case !anyOf(func(q *inquiry) bool { return !q.down() }):
		r.Summary = noLink
	default:
		r.Verdict, r.Summary = verdict.NoFaultFound, "No fault shows without traffic."
	}
	if !live(run) && len(inquiries) > 0 {
		r.Next = next(run, inquiries, claims)
	}
}

// next is the command that would settle the first finding, or look further.
func next(run *record.Run, inquiries []*inquiry, claims []claim) string {
	peer := "PEER"
	if run.Peer != nil && run.Peer.Name != "" {
		peer = plaintext.Shell(run.Peer.Name)
	}
	diagnose := "sudo nicsleuth diagnose " + peer
	if len(claims) == 0 {
		return diagnose
	}
	first := claims[0]
	q := inquiries[max(0, slices.IndexFunc(inquiries, func(q *inquiry) bool { return q.device.Name == first.Interface }))]
	switch first.Cause {
	case verdict.LinkSpeed, verdict.Duplex, verdict.Cable, verdict.Bus:
		if run.Kind == record.KindPaste {
			return "nicsleuth inspect" + prefixed(" ", first.Interface)
		}
		if first.Cause == verdict.Bus {
			return "nicsleuth measure " + peer
		}
		return "sudo ethtool --cable-test " + q.shellName() + "  # drops the link"
	case verdict.CPU, verdict.PathLimit:
		return "nicsleuth measure " + peer + " --parallel 4 --zerocopy"
	case verdict.SocketBuffer:
		return "nicsleuth measure " + peer
	case verdict.EEE, verdict.Pause, verdict.RxRing, verdict.TxRing:
		return diagnose + " --disruptive"
	}
	if first.Remedy != nil && setting.DropsLink(first.Remedy.Settings) {
		return diagnose + " --disruptive"
	}
	return diagnose
}

func prefixed(prefix, word string) string {
	if word == "" {
		return ""
	}
	return prefix + plaintext.Shell(word)
}

var tallied = []counterKind{damaged, missed, receiveErrors, sendErrors, lateCollisions, pausesIn, pausesOut, watchdogs, carrierChanges}

// inventory sets out what there was to go on.
func inventory(run *record.Run, inquiries []*inquiry) *verdict.Seen {
	seen := &verdict.Seen{Kernel: run.Host.Kernel, NICs: []verdict.NIC{}, Unread: run.Unread}
	if p := run.Paste; p != nil {
		seen.Recognised = p.Recognised
		seen.OtherKernels = slices.DeleteFunc(slices.Clone(p.Kernels), func(k string) bool { return k == seen.Kernel })
	}
	inquiries = slices.Clone(inquiries[:len(run.Devices)])
	if run.Kind == record.KindPaste {
		slices.Reverse(inquiries) // the one that the text is about comes first
	}
	for _, q := range inquiries {
		nic := verdict.NIC{Device: *q.device}
		if q.wired() {
			nic.BusAllows = busAllows(q.device.Bus)
		}
		nic.Counters, nic.Change, nic.Settings, nic.Sources = nil, nil, nil, nil // the result's devices have them
		for _, k := range tallied {
			if c := q.count(k); c.name != "" {
				nic.Tallies = append(nic.Tallies, c.tally(k.title))
			}
		}
		timeouts := q.logged(func(l logged) bool { return l.Timeout() })
		for title, lines := range map[string][]record.LogLine{"logged link drops": q.drops(), "logged timeouts": timeouts} {
			if lines != nil {
				nic.Tallies = append(nic.Tallies, verdict.Tally{Title: title, Total: uint64(occurrences(lines))})
			}
		}
		slices.SortStableFunc(nic.Tallies, func(a, b verdict.Tally) int { return cmp.Compare(a.Title, b.Title) })
		seen.NICs = append(seen.NICs, nic)
	}
	return seen
}

func (c count) tally(title string) verdict.Tally {
	t := verdict.Tally{Title: title, Counter: c.name, Total: c.total}
	if c.twice {
		t.Rise = &c.rise
		if c.over > 0 {
			t.PerSecond = new(float64(c.rise) / float64(c.over))
		}
	}
	return t
}
