package e2e

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/testbed"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

func inLab(t *testing.T, nic, command string, flags ...string) testbed.Output {
	t.Helper()
	labNeeded(t, "iperf3")
	return testbed.Run(t, labScript(t, nic, strings.ReplaceAll(command, "nicsleuth", testbed.Binary(t)), flags...)...)
}

var stockIperf3 = []string{"--peer-command", "iperf3 -s"}

func TestFaultsThatBulkTCPNeverMeets(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		fault    string
		peer     []string
		cause    verdict.Cause
		strength verdict.Strength
		symptom  verdict.Symptom
	}{
		{"udp-gso-loss=20%", stockIperf3, verdict.UDPGSO, verdict.Confirmed, verdict.Loss},
		{"idle-loss=15%", stockIperf3, verdict.IdleLoss, verdict.Likely, verdict.Loss},
		{"tso-corrupt=2%", nil, verdict.TSO, verdict.Confirmed, verdict.Corruption},
	} {
		t.Run(c.fault, func(t *testing.T) {
			out := inLab(t, "sound "+c.fault, "nicsleuth diagnose --json $NICSLEUTH_PEER", c.peer...)
			if f := wantFirst(t, parseResult(t, out), out, c.cause, c.strength); f.Details.Symptom != c.symptom {
				t.Errorf("got %s", out)
			}
		})
	}
}

func TestSelectiveFaultsGetTheirTriggers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		fault, trigger string
		direction      record.Direction
	}{
		{"loss=20%,send,flow=3/8", "local port", record.Send},
		{"loss=30%,receive,syn", "new connections", record.Receive},
		// The peer is given by its IPv4 address.
		{"loss=20%,send,ipv6,dscp=46", "over IPv6 with DSCP 46", record.Send},
	} {
		t.Run(c.fault, func(t *testing.T) {
			t.Parallel()
			out := inLab(t, "sound speed=100M fault="+c.fault, "nicsleuth diagnose --no-changes --json $NICSLEUTH_PEER")
			// With no setting tried, it is not known that none cures it.
			result := parseResult(t, out)
			if found := result.Findings; result.Verdict != verdict.Inconclusive || len(found) == 0 ||
				found[0].Cause != verdict.Selective || found[0].Strength != verdict.Possible ||
				!strings.Contains(found[0].Details.Trigger, c.trigger) || found[0].Details.Direction != c.direction {
				t.Errorf("got %s", out)
			}
		})
	}
}

func TestCheckShrinksAFailureToItsTrigger(t *testing.T) {
	t.Parallel()
	for fault, c := range map[string]struct {
		cases, trigger string
		cause          verdict.Cause
	}{
		"tso-tail-loss=3":     {"tso:segment=1448:full=1-2:bytes=1-2,9,16", "last segment has 1 to 3 bytes", verdict.TSO},
		"bad-lengths=733-736": {"udp:bytes=600-800", "frames of 733 to 736 bytes", verdict.TxChecksum},
	} {
		t.Run(fault, func(t *testing.T) {
			out := inLab(t, "sound "+fault, `nicsleuth check $NICSLEUTH_PEER --json --case `+c.cases+` || true
				echo @@ tap; nicsleuth report -f tap; echo @@ junit; nicsleuth report -f junit; echo @@ fix; nicsleuth fix
				echo @@ again; nicsleuth check $NICSLEUTH_PEER --case `+c.cases)
			parts := scriptParts(out.Stdout)
			out.Stdout, _, _ = strings.Cut(out.Stdout, "@@")
			if f := wantFirst(t, parseResult(t, out), out, c.cause, verdict.Confirmed); !strings.Contains(f.Details.Trigger,
				c.trigger) {
				t.Errorf("got %s", out)
			}
			var suite struct {
				Failures int `xml:"failures,attr"`
			}
			if err := xml.Unmarshal([]byte(parts["junit"]), &suite); err != nil || suite.Failures != 2 {
				t.Errorf("%v in %s", err, parts["junit"])
			}
			labWants(t, parts["tap"], `(?m)^not ok 1 `, `(?m)^ok 2 `, `--case`)
			labWants(t, parts["again"], `Every case that was tried passed`)
		})
	}
}

func TestCheckBlamesNothingOnALossyPath(t *testing.T) {
	t.Parallel()
	out := inLab(t, "sound path-loss=0.5%", "nicsleuth check --json $NICSLEUTH_PEER")
	result, cases := parseResult(t, out), 0
	for _, s := range result.Grid {
		cases += s.Passed
	}
	if len(result.Findings) > 0 || cases < 10_000 {
		t.Errorf("%d cases passed: %s", cases, out)
	}
}

func TestBlockedUDPIsNotTested(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Drop("meta l4proto udp", 100)
	result, out := r.diagnose(testbed.PeerIPv4)
	wantOutput(t, out, 0, "UDP is blocked")
	for _, reason := range result.RuledOut {
		if reason.Cause == verdict.UDPGSO {
			t.Errorf("got %s", out)
		}
	}
}

func TestALongQueueIsBufferbloat(t *testing.T) {
	t.Parallel()
	out := inLab(t, "sound speed=100M path-rate=30M path-buffer=2M",
		"nicsleuth diagnose --json --expect 28M $NICSLEUTH_PEER")
	result := parseResult(t, out)
	if wantFirst(t, result, out, verdict.Bufferbloat, verdict.Likely); !slices.Contains(result.Covered.Traffic,
		record.Mixed) {
		t.Errorf("the queue ended the search for lost packets: %s", out)
	}
}

func TestUnusualPacketsCrossASoundLink(t *testing.T) {
	t.Parallel()
	script := `cd ` + t.TempDir() + `
		for values in options=no-timestamps options=small-mss buffers=long-first buffers=17 to=multicast to=broadcast; do
			nicsleuth measure $NICSLEUTH_PEER --mix $values --time 500ms --save $values.json >/dev/null
			grep -Eq '"sent": "[^"]*[.]' $values.json && echo crossed
		done`
	if out := inLab(t, "sound", script); strings.Count(out.Stdout, "crossed") != 6 {
		t.Errorf("got %s", out)
	}
}
