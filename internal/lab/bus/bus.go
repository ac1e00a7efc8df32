// Package bus is all that a driver and a chip share: registers and DMA memory.
// Each half spells out the register offsets and descriptor bits for itself.
package bus

// Registers is a chip's register window. An access has the register's own width.
type Registers interface {
	Read(offset uint32) uint32
	Write(offset, value uint32)
}

// Memory is the host memory that a chip can reach. The zero value is empty.
type Memory struct{ bytes []byte }

// base leaves address 0 unmapped, so that a blank descriptor points nowhere.
const base = 0x10000

// Allocate maps zeroed memory and returns its bus address. Slices that At
// returned earlier become stale.
func (m *Memory) Allocate(size int) uint64 {
	const alignment = 256
	start := (len(m.bytes) + alignment - 1) &^ (alignment - 1)
	grown := make([]byte, start+size)
	copy(grown, m.bytes)
	m.bytes = grown
	return base + uint64(start)
}

// At is the memory at a bus address, or nil if any of it is not mapped.
func (m *Memory) At(address uint64, size int) []byte {
	start, mapped := address-base, uint64(len(m.bytes))
	if address < base || size < 0 || start > mapped || uint64(size) > mapped-start {
		return nil
	}
	return m.bytes[start : start+uint64(size)]
}
