package lab

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

// pcap writes the frames on the host's cable to a file.
type pcap struct {
	file   *os.File
	buffer *bufio.Writer
	writer *pcapgo.Writer
	began  time.Time
	err    error // the first failure, after which nothing more is written
}

func createPcap(path string) (*pcap, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, fmt.Errorf("cannot write the capture: %w", err)
	}
	p := &pcap{file: file, buffer: bufio.NewWriterSize(file, 1<<20), began: time.Now()}
	p.writer = pcapgo.NewWriterNanos(p.buffer)
	p.err = p.writer.WriteFileHeader(65535, layers.LinkTypeEthernet)
	return p, nil
}

func (p *pcap) write(frame []byte, at time.Duration) {
	if p.err == nil {
		p.err = p.writer.WritePacket(gopacket.CaptureInfo{Timestamp: p.began.Add(at), CaptureLength: len(frame), Length: len(frame)}, frame)
	}
}

func (p *pcap) close() error {
	if err := cmp.Or(p.err, p.buffer.Flush(), p.file.Close()); err != nil {
		return fmt.Errorf("the capture is incomplete: %w", err)
	}
	return nil
}
