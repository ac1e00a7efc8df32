package paste

import (
	"regexp"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

var (
	// curl's last row: all of a download, nothing sent, and the mean rate.
	curlRow  = regexp.MustCompile(`^100 [\d.]+[MG] 100 [\d.]+[MG] 0 0 ([\d.]+)([kMG]?) 0 `)
	wgetLast = regexp.MustCompile(`^\(([\d.]+) ([KMG]?)B/s\) - .* saved \[\d{7}`)
)

// download reads the rate of a sizeable download by curl or wget.
type download struct{}

func (download) offer(p *Parser, l line) *claim {
	tool, m := "curl", curlRow.FindStringSubmatch(l.text)
	if m == nil {
		if tool, m = "wget", wgetLast.FindStringSubmatch(l.text); m == nil {
			return nil
		}
	}
	return &claim{tool, func() {
		t := p.trial(tool, record.Receive, l.Source)
		t.Goodput = byteRate(m[1], m[2])
		keep(p, &p.paste.Readings, t)
	}}
}
