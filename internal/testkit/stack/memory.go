package stack

import (
	"fmt"
	"os"
	"strings"
)

// PeakMemory returns the most bytes that the process has had resident. It needs Linux.
func (p *Process) PeakMemory() (int, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, fmt.Errorf("read the peak memory: %w", err)
	}
	var kibibytes int
	_, line, _ := strings.Cut(string(text), "VmHWM:")
	if _, err := fmt.Sscan(line, &kibibytes); err != nil {
		return 0, fmt.Errorf("read the peak memory: %w", err)
	}
	return kibibytes << 10, nil
}
