// Package plaintext keeps text from a peer, a device or a paste from acting as
// anything but text.
package plaintext

import (
	"regexp"
	"strings"
	"unicode"
)

// Line makes s safe to print on one line: line breaks and tabs become spaces,
// and escape codes, direction overrides and invalid UTF-8 become U+FFFD.
func Line(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Lines is Line for text whose own line breaks are wanted.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

var bareWord = regexp.MustCompile(`^[A-Za-z0-9_./:@%+=,-]+$`)

// Shell quotes s as one word of a POSIX shell command on one line.
func Shell(s string) string {
	if bareWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(Line(s), "'", `'\''`) + "'"
}
