package main

import (
	"fmt"
	"os"
	"strings"
)

// memoryMiB returns the sum of the processes' proportional set sizes.
func memoryMiB(processes []*process) (float64, error) {
	var total float64
	for _, p := range processes {
		rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.cmd.Process.Pid))
		if err != nil {
			return 0, err
		}
		_, field, _ := strings.Cut(string(rollup), "\nPss:")
		var kib float64
		if _, err := fmt.Sscan(field, &kib); err != nil {
			return 0, fmt.Errorf("read the PSS of %s: %w", p.name, err)
		}
		progress("%s holds %.0f MiB", p.name, kib/1024)
		total += kib / 1024
	}
	return total, nil
}
