package mix

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Term holds for the exchanges that have one of some values of a dimension.
type Term struct {
	Dimension string
	Values    []string
}

// Terms hold for the exchanges that meet them all. They are written "protocol=tcp,udp length=full".
type Terms []Term

// mostNamedFlows leaves room for the controls among the 128 streams that iperf3 allows.
const mostNamedFlows = 64

// Read reads terms without checking them against the table, as a saved run may have other dimensions.
func Read(text string) (terms Terms) {
	for field := range strings.FieldsSeq(text) {
		name, values, _ := strings.Cut(field, "=")
		terms = append(terms, Term{name, strings.Split(values, ",")})
	}
	return terms
}

// Parse reads terms that name only the table's dimensions and values.
func Parse(text string) (Terms, error) {
	terms := Read(text)
	for i, t := range terms {
		d, known := Named(t.Dimension)
		switch {
		case !known:
			var names []string
			for _, d := range Dimensions {
				names = append(names, d.Name)
			}
			return nil, fmt.Errorf("%q is not one of %s", t.Dimension, strings.Join(names, ", "))
		case terms[:i].Of(t.Dimension) != nil:
			return nil, fmt.Errorf("%s is named twice; put commas between its values", d.Name)
		case len(t.Values) > mostNamedFlows:
			return nil, fmt.Errorf("%s takes at most %d values", d.Name, mostNamedFlows)
		}
		for _, value := range t.Values {
			if n, _ := strconv.Atoi(value); d.Many && (n < d.least || n > d.most || strconv.Itoa(n) != value) {
				return nil, fmt.Errorf("%s takes numbers from %d to %d, not %q", d.Name, d.least, d.most, value)
			} else if !d.Many && !slices.Contains(d.Names(true), value) {
				return nil, fmt.Errorf("%s takes %s, not %q", d.Name, strings.Join(d.Names(true), ", "), value)
			}
		}
	}
	return terms, nil
}

// Of gives the values that the terms allow a dimension, or nil if they do not name it.
func (terms Terms) Of(dimension string) []string {
	for _, t := range terms {
		if t.Dimension == dimension {
			return t.Values
		}
	}
	return nil
}

// Name reports whether any of the terms has a value of a dimension.
func (terms Terms) Name(dimension, value string) bool {
	return slices.ContainsFunc(terms, func(t Term) bool {
		return t.Dimension == dimension && slices.Contains(t.Values, value)
	})
}

func (terms Terms) String() string {
	var fields []string
	for _, t := range terms {
		fields = append(fields, t.Dimension+"="+strings.Join(t.Values, ","))
	}
	return strings.Join(fields, " ")
}

// Unusual leaves out the terms that say only what is true of plain traffic: a dimension's first value.
func (terms Terms) Unusual() Terms {
	return slices.DeleteFunc(slices.Clone(terms), func(t Term) bool {
		d, known := Named(t.Dimension)
		return known && !d.Many && d.Name != ByProtocol && d.Name != ByLength && slices.Equal(t.Values, d.Names(true)[:1])
	})
}

// Words names the traffic that meets the terms: "UDP with DSCP 46".
func (terms Terms) Words() string {
	var phrases []string
	if terms.Of(ByProtocol) == nil {
		phrases = append(phrases, "packets")
	}
	inOrder := slices.SortedStableFunc(slices.Values(terms), func(a, b Term) int {
		return cmp.Compare(uint(place(a.Dimension)), uint(place(b.Dimension))) // an unknown one comes last
	})
	for _, t := range inOrder {
		d, _ := Named(t.Dimension)
		phrases = append(phrases, strings.Replace(d.phrase, "%s", d.words(t.Values), 1))
	}
	return strings.Join(phrases, " ")
}

func (d Dimension) words(values []string) string {
	const mostListed = 3
	words := slices.Clone(values)
	for i, name := range values {
		if at := slices.Index(d.Names(true), name); at >= 0 {
			words[i] = d.Values[at].words
		}
	}
	last := len(words) - 1
	switch {
	case last == 0:
		return words[0]
	case d.Ordered && (values[0] == d.Values[0].Name || values[0] == d.Unasked()[0]):
		return "up to " + words[last]
	case d.Ordered:
		return "at least " + words[0]
	case d.Many && len(words) > mostListed:
		return fmt.Sprintf("%s and %d more", strings.Join(words[:mostListed], ", "), len(words)-mostListed)
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// exactCauses gives the verdict.Cause of a fault whose trigger lies within some terms.
var exactCauses = []struct{ within, cause string }{
	{"silence=8ms,25ms,120ms,1s", "idle-loss"},
	{"protocol=udp packets=segmented", "udp-gso"},
}

// Cause is the verdict.Cause of a fault with this trigger, if there is one for just that.
func (terms Terms) Cause() string {
	for _, row := range exactCauses {
		if !slices.ContainsFunc(Read(row.within), func(t Term) bool {
			own := terms.Of(t.Dimension)
			return own == nil || slices.ContainsFunc(own, func(v string) bool { return !slices.Contains(t.Values, v) })
		}) {
			return row.cause
		}
	}
	return ""
}

// Silence is the shortest that the terms ask for.
func (terms Terms) Silence() record.Seconds {
	if values := terms.Of(BySilence); values != nil {
		return record.SecondsOf(silenceOf(Value{Name: values[0]}))
	}
	return 0
}

// Interval is the least time between two exchanges that meet the terms.
func (terms Terms) Interval() record.Seconds {
	interval := leastGap
	if slices.Equal(terms.Of(ByProtocol), []string{"syn"}) {
		interval = SYNGap
	} else if to := terms.Of(ByDestination); to != nil && !slices.Contains(to, "peer") {
		interval = GroupGap
	}
	return max(record.SecondsOf(interval), terms.Silence())
}

// Meets gives the groups of settings that can bear on exchanges with the terms. A handshake is never segmented.
func (terms Terms) Meets() record.Meets {
	meets := ^record.Meets(0)
	if protocols := terms.Of(ByProtocol); protocols != nil {
		if !slices.Contains(protocols, "tcp") {
			meets &^= record.MeetsTSO
		}
		if !slices.Contains(protocols, "udp") {
			meets &^= record.MeetsUDPGSO
		}
	}
	return meets
}

// LongSilences are the values that take so long that a schedule of everything has only a few of each.
func LongSilences() []Term {
	return []Term{{BySilence, []string{"25ms"}}, {BySilence, []string{"120ms"}}}
}

// LongestSilence is drawn only in a long schedule.
func LongestSilence() Term { return Term{BySilence, []string{"1s"}} }

// Groups are the destinations of which a schedule of everything has only a few frames.
func Groups() Term { return Term{ByDestination, []string{"multicast", "broadcast"}} }

// With gives the terms with one more, which takes the place of any on its dimension.
func (terms Terms) With(term Term) Terms {
	return append(slices.DeleteFunc(slices.Clone(terms), func(t Term) bool { return t.Dimension == term.Dimension }), term)
}
