package chart

import "github.com/nicsleuth/nicsleuth/internal/report/layout"

// Bars is a chart of horizontal bars that start at zero.
type Bars struct {
	Title string
	Bars  []Bar
	// Key explains the dashed tick at each bar's Ceiling.
	Key string
}

// Bar is one value, with its confidence interval if High is above Low.
type Bar struct {
	Label, Figure             string
	Value, Low, High, Ceiling float64
	Tone                      Tone
}

func (b Bars) title() string { return b.Title }

func (b Bars) draw(c *canvas) {
	var top float64
	for _, bar := range b.Bars {
		top = max(top, bar.Value, bar.Ceiling)
	}
	x := func(v float64) float64 { return c.left + part(v, 0, top*1.02)*(c.right-c.left) }
	const thickness = 16
	for _, bar := range b.Bars {
		c.paragraph("strong", bar.Label, 14)
		if float64(layout.Width(bar.Label+bar.Figure)+2)*letter > c.right-c.left {
			c.y += 18
		}
		c.text(c.right, c.y-5, "end", bar.Figure)
		c.y += 2
		c.box(c.left, c.y, c.right-c.left, thickness, "track")
		if bar.Value > 0 {
			c.box(c.left, c.y, max(x(bar.Value)-c.left, 2), thickness, "solid "+string(bar.Tone))
		}
		if middle := c.y + thickness/2; bar.High > bar.Low {
			c.line(x(bar.Low), middle, x(bar.High), middle, "whisker")
			c.line(x(bar.Low), middle-4, x(bar.Low), middle+4, "whisker")
			c.line(x(bar.High), middle-4, x(bar.High), middle+4, "whisker")
		}
		if bar.Ceiling > 0 {
			c.line(x(bar.Ceiling), c.y-3, x(bar.Ceiling), c.y+thickness+4, "ceiling")
		}
		c.y += thickness + 10
	}
	c.paragraph("faint", b.Key, 12)
}
