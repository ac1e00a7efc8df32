package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/change/persist"
	"github.com/nicsleuth/nicsleuth/internal/testbed"
)

func TestFixAppliesARunsRemedy(t *testing.T) {
	testbed.NeedTools(t, "ethtool")
	link := testbed.NewLink(t)
	link.Limit("200mbit")
	link.Drop("meta length > 1500", 30)
	link.Iperf3()
	dir := t.TempDir()
	m := &fixMachine{Namespace: link.Host, t: t, dir: dir}
	fixWrite(t, dir, map[string]string{"etc/": "", "work/": "", "run/": "", "state/": ""})
	before := m.settings("eth0")
	m.want(1, "nicsleuth diagnose --save run.json "+testbed.PeerIPv4)
	saved, err := os.ReadFile(filepath.Join(dir, "run.json"))
	if err != nil {
		t.Fatal(err)
	}
	edited := func(old, replacement string) {
		t.Helper()
		if !strings.Contains(string(saved), old) {
			t.Fatalf("the run has no %s", old)
		}
		fixWrite(t, dir, map[string]string{"edited.json": strings.ReplaceAll(string(saved), old, replacement)})
	}

	m.want(0, "nicsleuth fix && nicsleuth status && ethtool -k eth0", fixTSOOff)
	m.want(0, "nicsleuth undo")
	for _, c := range []struct{ old, replacement, says string }{
		{`"id": "`, `"id": "0`, "another machine"},
		{`"mac": "`, `"mac": "0`, "another NIC"},
		{`"driver": "veth"`, `"driver": "igb"`, "another NIC"},
		{`"host":`, `"emulated": {"scenario": "sound"}, "host":`, "lab run sound"},
		{`"host":`, `"emulated": {"scenario": "sound", "replay": true}, "host":`, "recording"},
		{`"trials":`, `"ignored":`, "no remedy"},
	} {
		edited(c.old, c.replacement)
		m.want(2, "nicsleuth fix edited.json", c.says)
	}
	fixSame(t, "settings", before, m.settings("eth0"))

	for _, backend := range persist.Backends() {
		image := t.TempDir()
		fix := "nicsleuth fix --yes --root " + image + " --backend " + backend + " edited.json"
		for _, name := range []string{"eth0\nRUN+=\"x\"", "$(touch${IFS}x)", "a;touch>x", `a",RUN+="x`, "../../x", "*"} {
			quoted, _ := json.Marshal(name)
			edited(`"eth0"`, string(quoted))
			m.want(2, fix)
		}
		edited(`"tx-tcp-segmentation": "off"`, `"tx-tcp-segmentation": "off\nRUN+=\"x\""`)
		m.want(2, fix)
		if left := fixTree(t, image); len(left) != 1 {
			t.Fatalf("%s wrote %q", backend, left)
		}
		// A remedy that someone adds to the file is not even read.
		edited(`"host":`, `"findings": [{"remedy": {"commands": ["touch planted"]}}], "host":`)
		m.want(0, fix+" && test ! -e planted && ! grep -r planted "+image+" && nicsleuth status --root "+image, "TSO off")
	}
	fixSame(t, "settings after --root", before, m.settings("eth0"))
}

func TestFixInALabEndsWithIt(t *testing.T) {
	t.Parallel()
	m := newFixMachine(t)
	const lab = "nicsleuth lab run sound -- sh -ec "
	m.want(0, lab+"'nicsleuth fix -i lab0 tso=off; nicsleuth status'", "Now in force")
	m.want(0, lab+"'nicsleuth status'", "No fix")
	m.want(0, "nicsleuth status", "No fix")
}
