# Mutants that a run cleared, left undecided or blamed on something else, and what a reading of each edit shows.
# The readings are model-labelled. "harmless" means that no traffic on a sound link can tell it from the stock driver.

8139cp/cp_interrupt/constant-2: {harmless: Any value but 0 tells the kernel that the interrupt was handled.}
8139cp/cp_interrupt/constant-3: {harmless: It runs only while the interface is being closed.}
8139cp/cp_interrupt/statement-11: {gap: 'A change of the link goes unseen, and no trial changes the link from outside.'}
8139cp/cp_rx_poll/flag-3: {harmless: It matters only for a frame that arrives damaged.}
8139cp/cp_rx_poll/statement-6: {harmless: 'The address is used only to unmap, which needs an IOMMU, or after an error.'}
8139cp/cp_rx_poll/statement-25: {gap: 'It leaves out a lock, which matters only with a second core. The guest has one.'}
8139cp/cp_start_xmit/flag-3: {harmless: The kernel has already worked out the IP checksum.}
8139cp/cp_start_xmit/negate-12: {gap: 'One packet is sent at a time, which costs little where QEMU completes each at once.'}
8139cp/cp_start_xmit/statement-3: {harmless: 'It runs only if the ring is full while the queue is awake, which the driver prevents.'}
8139cp/cp_start_xmit/statement-7: {harmless: It is only a warning.}
8139cp/cp_tx/flag-1: {harmless: It changes only how a failed transmission is counted.}

atl1/atl1_alloc_rx_buffers/constant-5: {harmless: Our chip does not read that field. The real one may.}
atl1/atl1_intr/negate-5: {harmless: It runs only when the PCIe link fails.}
atl1/atl1_intr/negate-9: {harmless: 'It asks for a poll that is mostly due anyway, and the next interrupt makes up for a missed one.'}
atl1/atl1_intr/statement-3: {gap: 'The PHY''s interrupt stays raised after a change of the link, and no trial makes one from outside.'}
atl1/atl1_intr_rx/constant-4: {harmless: It retries a bad descriptor once less.}
atl1/atl1_intr_rx/constant-11: {gap: One received frame is passed over in each lap of the ring.}
atl1/atl1_intr_rx/constant-16: {harmless: 'It changes the priority that a received VLAN tag reports, and loses nothing.'}
atl1/atl1_intr_rx/constant-19: {harmless: 'It changes a bit beside the id of a received VLAN tag, and loses nothing.'}
atl1/atl1_intr_rx/negate-9: {harmless: It matters only for a frame that arrives damaged.}
atl1/atl1_intr_rx/statement-4: {harmless: It changes only how often a bad descriptor is retried.}
atl1/atl1_intr_rx/statement-19: {gap: Every received frame gets a wrong length. Why traffic still passes is not known.}
atl1/atl1_intr_tx/negate-5: {gap: 'A stopped queue is never woken, which shows only once the ring has been full.'}
atl1/atl1_tpd_avail/constant-1: {harmless: The ring seems one entry shorter.}
atl1/atl1_tso/constant-8: {harmless: The caller asks only whether the value is above 0.}
atl1/atl1_tso/statement-11: {harmless: Our chip works out the IP checksum afresh. The real one may not.}
atl1/atl1_tx_map/statement-22: {gap: It needs a TSO packet with payload in its first buffer.}
atl1/atl1_xmit_frame/constant-2: {harmless: The variable is set again before its use.}
atl1/atl1_xmit_frame/statement-18: {harmless: It leaks a packet that is dropped anyway.}

e1000/e1000_clean_rx_irq/negate-11: {harmless: 'The check sequence stays on each frame, and IP cuts it off.'}
e1000/e1000_clean_rx_irq/statement-30: {harmless: The ring is refilled at the end of each poll anyway.}
e1000/e1000_clean_tx_irq/constant-5: {harmless: 'The queue limit counts bytes, and not packets.'}
e1000/e1000_clean_tx_irq/constant-9: {harmless: The queue is woken one descriptor later.}
e1000/e1000_intr/constant-5: {harmless: It adds one packet to the count that tunes the interrupt rate.}
e1000/e1000_tso/constant-3: {harmless: It asks for one more byte of headroom.}
e1000/e1000_tx_csum/negate-2: {harmless: QEMU's chip reads that bit only for TSO. The real one may not.}
e1000/e1000_tx_csum/statement-14: {harmless: The field is set again when the packet is mapped.}
e1000/e1000_tx_map/constant-8: {harmless: It applies only on a PCI-X bus.}
e1000/e1000_tx_map/statement-45: {harmless: It runs only after a DMA mapping has failed.}
e1000/e1000_tx_map/statement-46: {harmless: It runs only after a DMA mapping has failed.}
e1000/e1000_xmit_frame/constant-9: {harmless: 'It counts too few descriptors, but the driver keeps room for the largest packet.'}
e1000/e1000_xmit_frame/negate-20: {gap: 'Frames get no check sequence, and QEMU''s wire has none to miss.'}
e1000/e1000_xmit_frame/statement-24: {harmless: It leaks a packet that is dropped anyway.}
e1000/e1000_xmit_frame/statement-33: {harmless: It applies only on a PCI-X bus.}
e1000/e1000_xmit_frame/statement-38: {harmless: It runs only after a DMA mapping has failed.}

r8169/rtl8169_interrupt/statement-4: {harmless: It applies only to an older chip.}
r8169/rtl8169_rx_csum/statement-1: {harmless: The kernel then verifies checksums itself.}
r8169/rtl8169_start_xmit/statement-3: {harmless: This kernel clears the stack's variables anyway.}
r8169/rtl8169_tso_csum_v2/constant-2: {harmless: It asks for one more byte of headroom.}
r8169/rtl8169_tso_csum_v2/statement-4: {harmless: Our chip finds the TCP header itself if it is given no offset. The real one may not.}
r8169/rtl8169_tx_map/constant-1: {gap: Each descriptor's offload bits come from beyond their array.}
r8169/rtl8169_xmit_frags/statement-2: {harmless: It runs only after a DMA mapping has failed.}
r8169/rtl_rx/negate-5: {harmless: It matters only for a frame that arrives damaged.}
r8169/rtl_rx/negate-6: {harmless: It matters only for a frame that arrives damaged.}
