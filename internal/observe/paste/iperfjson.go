package paste

import (
	"regexp"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

var jsonMember = regexp.MustCompile(`"(\w+)" ?: ?("[^"]*"|[\d.e+-]+|true|false|[{\[])`)

// iperfJSON reads iperf3 --json member by member. A real decoder would refuse
// what people paste: cut short, with the intervals left out, or only the end.
type iperfJSON struct {
	open   bool
	trial  record.Trial
	flow   flow
	peer   string
	server bool
	// object is the name of the one that was last opened, and row its figures.
	object string
	row    *sample
}

func (j *iperfJSON) offer(p *Parser, l line) *claim {
	if strings.Trim(l.text, "{}[], ") == "" {
		return &claim{}
	}
	if !hasPrefix(l.text, `"`, "{", "[{", "}") || !strings.Contains(l.text, `":`) {
		return nil
	}
	return &claim{read: func() {
		for _, m := range jsonMember.FindAllStringSubmatch(l.text, -1) {
			j.member(p, m[1], m[2], l.Source)
		}
		if j.open {
			p.recognise("iperf3 JSON", l.Source)
		}
	}}
}

func (j *iperfJSON) member(p *Parser, key, value string, at record.Source) {
	if value == "{" || value == "[" {
		j.enter(p, key, at)
		return
	}
	n := decimal(value)
	switch j.object + "." + key {
	case "connecting_to.host":
		j.peer = strings.Trim(value, `"`)
	case "test_start.reverse":
		if n == 1 != j.server {
			j.trial.Load.Direction = record.Receive
		}
	case "test_start.num_streams":
		if n > 1 {
			j.trial.Load.Streams = small(value)
		}
	case "test_start.protocol":
		if value == `"UDP"` {
			fill(&j.trial.Load.Pace, record.Mbit) // iperf3's default
		}
	case "test_start.target_bitrate":
		if n > 0 {
			j.trial.Load.Pace = record.Rate(n)
		}
	case "cpu_utilization_percent.host_total":
		j.trial.OwnCPU = new(n / 100)
	case "cpu_utilization_percent.remote_total":
		j.trial.PeerCPU = new(n / 100)
	}
	switch {
	case key == "tcp_mss_default":
		j.trial.MSS = small(value)
	case j.row == nil:
	case key == "bytes":
		j.row.bytes = record.Bytes(n)
	case key == "bits_per_second":
		j.row.rate, j.row.at = record.Rate(n), at
	case key == "retransmits":
		j.row.retransmits = new(uint64(n))
	case key == "omitted" && value == "true":
		j.row = nil
	}
}

func (j *iperfJSON) enter(p *Parser, object string, at record.Source) {
	j.leave()
	switch object {
	case "connected", "connecting_to", "accepted_connection", "test_start", "sum", "sum_sent", "sum_received":
		if j.flow.receiver != nil && object != "sum" || object == "connected" {
			j.finish(p)
		}
		if !j.open {
			j.open, j.trial = true, p.newTest("iperf3", at)
		}
		j.server = j.server || object == "accepted_connection"
		if strings.HasPrefix(object, "sum") {
			j.row = &sample{}
		}
	}
	j.object = object
}

func (j *iperfJSON) leave() {
	switch {
	case j.row == nil || j.row.at.Line == 0:
	case j.object == "sum":
		j.flow.addInterval(*j.row)
	case j.object == "sum_sent":
		j.flow.sender = j.row
	default:
		j.flow.receiver = j.row
	}
	j.row = nil
}

func (j *iperfJSON) finish(p *Parser) {
	j.leave()
	if j.flow.count > 0 || j.flow.sender != nil || j.flow.receiver != nil {
		list := &p.run.Trials
		if j.server {
			list = &p.atServer
		}
		total, stalled := j.flow.total()
		p.addTest(j.trial, total, stalled, j.peer, list)
	}
	*j = iperfJSON{}
}
